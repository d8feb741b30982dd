"""The two methods that do not learn. The higher of their returns is a normalized score of 0."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from adaptbench.benchmark import Agent, Arrays, Method, Task, TrainContext


class UntrainedAgent(Agent):
    def __init__(self, space: Box | Discrete) -> None:
        self.space = space

    def state(self) -> Arrays:
        return {}


class RandomAgent(UntrainedAgent):
    def act(self, obs: np.ndarray) -> np.ndarray:
        if isinstance(self.space, Discrete):
            return np.random.randint(self.space.n, size=len(obs))
        shape = (len(obs), *self.space.shape)
        if self.space.is_bounded():
            return np.random.uniform(self.space.low, self.space.high, shape)
        return np.random.standard_normal(shape).clip(self.space.low, self.space.high)


class ZeroAgent(UntrainedAgent):
    def act(self, obs: np.ndarray) -> np.ndarray:
        if isinstance(self.space, Discrete):
            return np.zeros(len(obs), np.int64)
        return np.zeros((len(obs), *self.space.shape)).clip(self.space.low, self.space.high)


class Untrained(Method):
    agent_class: type[UntrainedAgent]

    def train(self, ctx: TrainContext) -> Agent:
        return self.load(ctx.task, {})

    def load(self, task: Task, state: Arrays) -> Agent:
        return self.agent_class(task.action_space)


class Random(Untrained):
    """Uniformly random actions."""

    name = "random"
    version = 1
    agent_class = RandomAgent


class Zero(Untrained):
    """The allowed action nearest to zero."""

    name = "zero"
    version = 1
    agent_class = ZeroAgent
