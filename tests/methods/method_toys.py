"""Toy families for the methods' tests."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from adaptbench.benchmark import Method
from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.harness.training import train_agent
from adaptbench.environments import GymFamily
from adaptbench.methods.references import ZeroAgent

HORIZON = 8
PROTOCOL = Protocol(test_trials=30, train_trials=0, curve_trials=0)


class Slider(gymnasium.Env):
    """An action moves a point by `gain x action`.

    The reward is `reward_scale x (gain x action - action² / 4)`.
    Initial positions vary so widely that a position does not identify the gain.
    """

    observation_space = Box(-np.inf, np.inf, (1,), np.float64)
    action_space = Box(-1, 1, (1,), np.float32)

    def __init__(self, context):
        self.gain, self.reward_scale = context

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1000, 1000)
        return np.array([self.x]), {}

    def step(self, action):
        force = float(np.clip(action[0], -1, 1))
        self.x += self.gain * force
        return (
            np.array([self.x]),
            self.reward_scale * (self.gain * force - force**2 / 4),
            False,
            False,
            {},
        )


class DiscreteSlider(Slider):
    action_space = Discrete(2)

    def step(self, action):
        return super().step([2 * action - 1])


def create_slider_family(train=((1, 1), (-1, 1)), make=Slider):
    """By default two opposite dynamics, whose best return in a test environment is 0.7 a step."""
    return GymFamily("slider", make, list(train), [(0.95, 1), (-0.95, 1)], horizon=HORIZON).build()


def run_in_training(function, family, budget, protocol=PROTOCOL):
    """Call `function(ctx)` inside a training job, and return its result."""
    results = []

    class FunctionRunner(Method):
        def train(self, ctx):
            results.append(function(ctx))
            return ZeroAgent(ctx.action_space)

    train_agent(FunctionRunner(), family, protocol, budget, seed=0)
    return results[0]
