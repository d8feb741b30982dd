"""A toy family whose returns can be computed by hand, and helpers for the harness tests."""

import copy
import random

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from adaptbench.benchmark import Agent, Method
from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.harness.training import train_agent
from adaptbench.environments import GymFamily


class CountdownEnv(gymnasium.Env):
    """Rewards `gain x action + t` at step t, terminates at step `length`, and has horizon 3.

    The observation is (t, a random number drawn at the reset). `info` leaks the context.
    """

    observation_space = Box(0, 3, (2,), np.float64)
    action_space = Box(-10, 10, (1,), np.float32)

    def __init__(self, context):
        self.length, self.gain = self.context = context

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.noise = 0, self.np_random.random()
        return np.array([0, self.noise]), {"context": self.context}

    def step(self, action):
        self.t += 1
        obs, reward = np.array([self.t, self.noise]), self.gain * float(action[0]) + self.t
        return obs, reward, self.t == self.length, False, {"context": self.context}


TRAIN_CONTEXTS = [(1, 10), (2, 20), (3, 30), (9, 40)]
TEST_CONTEXTS = [(2, 700), (9, 800)]


def create_toy_family(train=TRAIN_CONTEXTS, test=TEST_CONTEXTS, make=CountdownEnv):
    return GymFamily("countdown", make, train, test, horizon=3).build()


class RecordingAgent(Agent):
    """Acts with 1 in its first episode, 2 in its second and so on, and records every call."""

    def __init__(self):
        self.calls = []

    def begin(self, n_trials):
        self.calls.append(("begin", n_trials))
        self.episode = np.ones(n_trials)

    def reveal(self, secret):
        self.calls.append(("reveal", secret))

    def act(self, obs):
        self.calls.append(("act", obs.copy()))
        return self.episode[:, None].copy()

    def observe(self, step):
        self.calls.append(("observe", copy.deepcopy(step)))
        self.episode += step.terminated | step.truncated

    def get_arguments(self, method_name):
        return [argument for name, argument in self.calls if name == method_name]


def train_with(train, *, privileges=(), family=None, protocol=None, budget=100, seed=0, **options):
    """Train a method that calls `train(ctx)`. Returns its value and the `TrainingResult`."""
    outputs = []

    class CallbackMethod(Method):
        def train(self, ctx):
            outputs.append(train(ctx))
            return RecordingAgent()

    CallbackMethod.privileges = privileges
    family, protocol = family or create_toy_family(), protocol or Protocol()
    result = train_agent(CallbackMethod(), family, protocol, budget, seed, **options)
    return outputs[0], result


def take_steps(ctx, indices, step_count):
    """Step a new vector environment `step_count` times, and return its initial observations."""
    envs = ctx.make_envs(indices)
    obs = envs.reset()[0]
    for _ in range(step_count):
        envs.step(np.ones((len(indices), 1)))
    return obs


def sample_random_streams(ctx):
    """Draw from the generators of two environments, `ctx.rng`, NumPy and Python."""
    env_samples = take_steps(ctx, [0, 0], 1)[:, 1]
    return [*env_samples, ctx.rng.random(), np.random.random(), random.random()]
