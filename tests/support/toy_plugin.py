"""A method that learns nothing, but whose scores depend on every source of randomness."""

import os
import random
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adaptbench.benchmark import Agent, Method

IMPORT_TIME_NOISE = random.random()


class LinearAgent(Agent):
    def __init__(self, weights):
        self.weights = weights

    def act(self, obs):
        return np.tanh(obs @ self.weights) + np.random.normal(0, 0.1, self.weights.shape[1])

    def state(self):
        return {"weights": self.weights}


def record_phase_and_block(phase, seed):
    """Log that the job reached `phase`, and block while the file `block-PHASE-SEED` exists."""
    if (directory := os.environ.get("TOY_SYNC_DIRECTORY")) is None:
        return
    with Path(directory, "phases").open("a") as phase_log:
        print(phase, seed, file=phase_log)
    if (block_file := Path(directory, f"block-{phase}-{seed}")).exists():
        child = subprocess.Popen(["sleep", "60"])
        Path(directory, "pids.new").write_text(f"{os.getpid()} {os.getppid()} {child.pid}")
        Path(directory, "pids.new").rename(Path(directory, "pids"))
        while block_file.exists():
            time.sleep(0.02)


class Toy(Method):
    name = "toy"

    @dataclass(frozen=True)
    class Inner:
        shift: float = 0.0
        steps: int = 5

    @dataclass(frozen=True)
    class Config:
        scale: float = 1.0
        inner: Toy.Inner = None

        def __post_init__(self):
            if self.scale < 0:
                raise ValueError("scale must not be negative")
            object.__setattr__(self, "inner", self.inner or Toy.Inner(steps=7))

    def min_budget(self, task):
        return 2 * self.config.inner.steps

    def train(self, ctx):
        def collect_observations():
            record_phase_and_block("stage", ctx.seed)
            envs = ctx.make_envs([0, 1])
            obs, _ = envs.reset()
            for _ in range(self.config.inner.steps):
                obs, *_ = envs.step(np.array([ctx.action_space.sample() for _ in range(2)]))
            return {"obs": obs.mean(axis=0) + ctx.rng.normal() + np.random.normal()}

        obs = ctx.stage("explore", self.config.inner.steps, collect_observations)["obs"]
        record_phase_and_block("train", ctx.seed)
        noise = (
            ctx.rng.normal()
            + np.random.normal()
            + random.random()
            + hash("toy") % 7
            + IMPORT_TIME_NOISE
        )
        weights = np.outer(np.sin(obs + noise), ctx.action_space.sample())
        print("trained")
        ctx.log(scale=self.config.scale)
        agent = LinearAgent(self.config.scale * weights + self.config.inner.shift)
        ctx.checkpoint(agent)
        return agent

    def load(self, task, state):
        return LinearAgent(state["weights"])
