"""PPOdyn, a baseline of the PD-VF paper: one PPO policy conditioned on the embedding z_d."""

from adaptbench.benchmark import Agent, Arrays, Method, Task, TrainContext
from adaptbench.methods.dynamics.probe import (
    PROBE_SEARCH_SPACE,
    ConditionedAgent,
    DynamicsEncoder,
    ProbeConfig,
)
from adaptbench.methods.dynamics.training import get_min_encoder_budget, train_dynamics_encoder
from adaptbench.methods.ppo import PPO, ContextInputs, PolicyAgent


class PPODyn(Method):
    """Infers the dynamics from a few steps, and conditions one policy on them."""

    name = "ppo-dyn"
    version = 3
    title = "PPOdyn"
    Config = ProbeConfig
    search_space = PROBE_SEARCH_SPACE

    def min_budget(self, task: Task) -> int:
        return get_min_encoder_budget(task, self.config) + 2 * PPO.min_budget(task)

    def train(self, ctx: TrainContext) -> Agent:
        encoder, z_d_table = train_dynamics_encoder(ctx, self.config)
        inputs = ContextInputs(ctx.task, z_d_table, self.config.z_noise)
        ppo = PPO(ctx, self.config.ppo, inputs=inputs)
        return ppo.train(ConditionedAgent(encoder, PolicyAgent(ppo.policy, inputs)))

    def load(self, task: Task, state: Arrays) -> Agent:
        inputs = ContextInputs.create_for_trials(task, self.config.z_d_size)
        encoder = DynamicsEncoder(task, self.config).load_arrays(state, "dynamics_encoder.")
        return ConditionedAgent(encoder, PolicyAgent.load(task, self.config.ppo, state, inputs))
