"""Phase 4, evaluation. The agent updates no parameter and reads no reward."""

import numpy as np

from adaptbench.benchmark import Arrays, Task
from adaptbench.methods.common.migrations import migrate_array_names
from adaptbench.methods.dynamics.probe import DynamicsEncoder, ProbingAgent

from .config import PDVFConfig
from .policy_embedding import PolicyDecoder
from .value import ValueFunction


class PDVFAgent(ProbingAgent):
    def __init__(self, encoder: DynamicsEncoder, value: ValueFunction, decoder: PolicyDecoder):
        super().__init__(encoder)
        self.value, self.decoder = value, decoder

    @classmethod
    def load(cls, task: Task, config: PDVFConfig, state: Arrays, device: str = "cpu") -> PDVFAgent:
        n_policies = len(migrate_array_names(state)["value.ensemble_z_pi"])
        encoder = DynamicsEncoder(task, config).load_arrays(state, "dynamics_encoder.")
        value = ValueFunction(task, config, n_policies).load_arrays(state, "value.")
        decoder = PolicyDecoder(task, config).load_arrays(state, "decoder.")
        return cls(encoder.to(device), value.to(device), decoder.to(device))

    def adapt_policy(self, s0: np.ndarray, z_d: np.ndarray) -> None:
        self.z_d, self.z_pi = z_d, self.value.compute_optimal_embedding(s0, z_d)

    def act_adapted(self, obs: np.ndarray) -> np.ndarray:
        return self.decoder.act(obs, self.z_pi)

    def state(self) -> Arrays:
        return super().state() | self.value.to_arrays("value.") | self.decoder.to_arrays("decoder.")
