"""The probe: the first few steps of a trial, from which z_d is inferred."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from adaptbench.benchmark import Agent, Arrays, Step, Task, Uniform
from adaptbench.methods.common.networks import ArrayModule, SetEncoder
from adaptbench.methods.common.transitions import DITHER, TransitionFeatures
from adaptbench.methods.ppo import Policy, PolicyAgent, PPOConfig
from adaptbench.methods.ppo.config import CONTEXT_SEARCH_SPACE

FORCED_LOGIT = 1e4
PROBE_SEARCH_SPACE = {f"ppo.{name}": values for name, values in CONTEXT_SEARCH_SPACE.items()}
PROBE_SEARCH_SPACE["z_noise"] = Uniform(0.0, 0.3)


@dataclass(frozen=True)
class ProbeConfig:
    ppo: PPOConfig = PPOConfig()  # noqa: RUF009
    """The options of every PPO run in the method."""
    probe_steps: Annotated[int, Field(ge=1, le=16)] = 2
    """The number of transitions that z_d is inferred from."""
    scout_share: Annotated[float, Field(gt=0, le=0.25)] = 0.04
    """The fraction of the budget that trains the probe policy."""
    z_d_size: PositiveInt = 8
    """The dimension of z_d."""
    z_noise: NonNegativeFloat = 0.15
    """The standard deviation of noise on z_d in training, to generalize between environments."""
    fit_steps: PositiveInt | None = None
    """The gradient steps of each supervised network. Default: sqrt(budget), at most 5,000."""


class DynamicsEncoder(ArrayModule):
    """The encoder E_d, and the probe policy that collects its input."""

    def __init__(self, task: Task, config: ProbeConfig) -> None:
        super().__init__()
        self.probe_steps, self.transitions = config.probe_steps, TransitionFeatures(task)
        self.probe_policy = Policy(task, config.ppo, self.transitions.obs_dim)
        self.encoder = SetEncoder(self.transitions.size, config.z_d_size)
        actions, timesteps = self.transitions.actions, np.arange(config.probe_steps)
        self._dither = np.outer((-1.0) ** timesteps, np.full(actions.size, DITHER))
        # A Discrete probe takes each action in turn.
        offsets = (
            FORCED_LOGIT * actions.from_env(timesteps % actions.size)
            if actions.discrete
            else self._dither
        )
        self.probe_offsets: Tensor = nn.Buffer(self.to_tensor(offsets))

    def load_arrays(self, arrays: Arrays, prefix: str = "") -> Self:
        """An agent that was stored without `probe_offsets` used the dither in any action space."""
        return super().load_arrays({f"{prefix}probe_offsets": self._dither} | arrays, prefix)

    @torch.no_grad()
    def compute_probe_action(
        self, obs: np.ndarray, timestep: int, noise: Tensor | float = 0.0
    ) -> np.ndarray:
        """The probe policy's mean action, or its logits, plus the offset of `timestep`.

        `noise`, of shape (action_dim, batch), is added too.
        """
        mean = self.probe_policy.compute_action_parameters(self.probe_policy.normalize_inputs(obs))
        return self.probe_policy.to_env(mean + self.probe_offsets[timestep, :, None] + noise)

    @torch.no_grad()
    def compute_z_d(self, probes: np.ndarray) -> np.ndarray:
        """(batch, probe_steps, transition) -> (batch, z_d_size)."""
        return self.encoder(self.transitions(probes)).numpy(force=True)


class ProbingAgent(Agent):
    """Probes at the start of a trial's first episode. A subclass then acts on z_d.

    If that episode ends early, so does the probe, and its last transition is repeated as padding.
    """

    def __init__(self, dynamics_encoder: DynamicsEncoder) -> None:
        self.dynamics_encoder = dynamics_encoder

    def adapt_policy(self, s0: np.ndarray, z_d: np.ndarray) -> None:
        """Called whenever a probe ends. Rows of trials that are still probing are not yet valid."""

    def act_adapted(self, obs: np.ndarray) -> np.ndarray:
        """Return the actions that follow the probe."""
        return self.dynamics_encoder.compute_probe_action(obs, 0)

    def begin(self, n_trials: int) -> None:
        encoder = self.dynamics_encoder
        self.probes = np.zeros((n_trials, encoder.probe_steps, encoder.transitions.size))
        self._probing, self._timestep = np.ones(n_trials, bool), 0

    def act(self, obs: np.ndarray) -> np.ndarray:
        if not self._probing.any():
            return self.act_adapted(obs)
        action = self.dynamics_encoder.compute_probe_action(obs, self._timestep)
        if not self._probing.all():
            action[~self._probing] = self.act_adapted(obs)[~self._probing]
        return action

    def observe(self, step: Step) -> None:
        if not self._probing.any():
            return
        rows, encoder = self._probing, self.dynamics_encoder
        self.probes[rows, self._timestep :] = encoder.transitions.flatten_step(step)[rows, None]
        self._timestep += 1
        done = step.terminated | step.truncated
        self._probing = rows & ~done & (self._timestep < encoder.probe_steps)
        if (rows != self._probing).any():
            s0 = self.probes[:, 0, : encoder.transitions.obs_dim]
            self.adapt_policy(s0, encoder.compute_z_d(self.probes))

    def state(self) -> Arrays:
        return self.dynamics_encoder.to_arrays("dynamics_encoder.")


class ConditionedAgent(ProbingAgent):
    """After the probe, runs a policy whose context input is z_d."""

    def __init__(self, dynamics_encoder: DynamicsEncoder, policy_agent: PolicyAgent) -> None:
        super().__init__(dynamics_encoder)
        self.policy_agent = policy_agent

    def adapt_policy(self, s0: np.ndarray, z_d: np.ndarray) -> None:
        self.policy_agent.begin(len(z_d))
        self.policy_agent.reveal(z_d)

    def act_adapted(self, obs: np.ndarray) -> np.ndarray:
        return self.policy_agent.act(obs)

    def state(self) -> Arrays:
        return super().state() | self.policy_agent.state()
