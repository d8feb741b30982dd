"""A plugin on the shared PPO learner: a policy shown how its actions have moved the state.

adaptbench run quick --methods examples/correlation_ppo.py --families spaceship-thrust
"""

import numpy as np

from adaptbench.benchmark import Agent, Arrays, Method, Step, Task, TrainContext
from adaptbench.methods.ppo import PPO, Actions, Inputs, PolicyAgent, PPOConfig


class Correlations(Inputs):
    """The observation, and the trial's sum of action x change of observation, at unit length."""

    def __init__(self, task: Task) -> None:
        self.actions = Actions(task)
        self.shape = self.actions.size, task.observation_space.shape[0]
        super().__init__(task, extra=self.shape[0] * self.shape[1])

    def begin(self, n_slots: int) -> None:
        self.sums = np.zeros((n_slots, *self.shape))

    def restart(self, rows: np.ndarray, envs: np.ndarray) -> None:
        self.sums[rows] = 0  # in training, each slot starts its next trial in its own time

    def observe(self, step: Step) -> None:
        action, change = self.actions.from_env(step.action), step.next_obs - step.obs
        self.sums += action[:, :, None] * change[:, None, :]

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        flat = self.sums.reshape(len(obs), -1)
        return np.hstack([obs, flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-8)])


class CorrelationPPO(Method):
    name = "correlation-ppo"
    Config = PPOConfig

    def min_budget(self, task: Task) -> int:
        return PPO.min_budget(task)

    def train(self, ctx: TrainContext) -> Agent:
        return PPO(ctx, self.config, inputs=Correlations(ctx.task)).train()

    def load(self, task: Task, state: Arrays) -> Agent:
        return PolicyAgent.load(task, self.config, state, Correlations(task))
