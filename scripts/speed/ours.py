"""Measurements of our learner and physics. Each prints steps a second."""

import sys
import time
from dataclasses import replace

import numpy as np

from adaptbench.benchmark import Agent, Method, TrainContext
from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.harness.scoring import score_agent
from adaptbench.benchmark.harness.training import make_task, train_agent
from adaptbench.benchmark.plugins.methods import find_methods
from adaptbench.environments import FamilyOptions, SimulatorVectorEnv, build_builtin_family
from adaptbench.methods.common.supervised import get_fit_steps
from adaptbench.methods.maml.method import MAX_BATCH_SIZE
from adaptbench.methods.ppo import PPO, PolicyAgent, PPOConfig
from adaptbench.methods.ppo.config import ResolvedPPOConfig

SLOTS, ROLLOUT, MINIBATCH, EPOCHS, HIDDEN = 16, 128, 256, 5, (64, 64)
LOG_STD = -1.2
PROTOCOL = Protocol(curve_trials=0)
BUDGET_DIVISOR = 20


def make_envs(family_name: str, indices: list[int], physics: str = "rk4") -> SimulatorVectorEnv:
    family = build_builtin_family(family_name, FamilyOptions(physics=physics))  # type: ignore[arg-type]
    simulator = family.create_simulator(indices)
    return SimulatorVectorEnv(simulator, family.observation_space, family.action_space)


def measure_physics(family_name: str, integrator: str) -> list[float]:
    """With the actions of an untrained policy, since the cost of contacts depends on them."""
    envs = make_envs(family_name, list(range(15)) * SLOTS, integrator)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).normal(0, np.exp(LOG_STD), (256, *envs.action_space.shape))
    start_time = time.perf_counter()
    for action in actions:
        envs.step(action)
    return [len(actions) * envs.num_envs / (time.perf_counter() - start_time)]


class EnsembleMethod(Method):
    def train(self, ctx: TrainContext) -> Agent:
        config = PPOConfig(
            HIDDEN,
            epochs=EPOCHS,
            slots=SLOTS,
            batch=SLOTS * ROLLOUT,
            minibatch=MINIBATCH,
            log_std=LOG_STD,
        )
        ppo = PPO(ctx, config, envs=[[env] for env in range(ctx.n_train_envs)])
        return PolicyAgent(ppo.train_policy(), ppo.inputs)


def measure_ensemble(family_name: str, updates: str) -> list[float]:
    family = build_builtin_family(family_name)
    # Warm-up: torch imports some modules on first use.
    train_agent(EnsembleMethod(), family, PROTOCOL, 15 * SLOTS * 8, seed=0)
    trained = train_agent(
        EnsembleMethod(), family, PROTOCOL, 15 * SLOTS * ROLLOUT * int(updates), seed=0
    )
    return [trained.steps / trained.seconds]


def measure_method(name: str) -> list[float]:
    """A short job with a long one's mix of work: its batch size, and fits shrunk in proportion."""
    (plugin,) = find_methods(name)
    family = build_builtin_family("ant-wind", FamilyOptions(physics="euler"))
    budget = 1_000_000 if "per_env" in plugin.privileges else 7_500_000
    task, config = make_task(family, PROTOCOL, plugin.privileges, budget), plugin.Config()
    if hasattr(config, "fit_steps"):
        config = replace(config, fit_steps=get_fit_steps(task) // BUDGET_DIVISOR)
    if name == "maml":
        config = replace(config, batch=MAX_BATCH_SIZE)
    else:
        resolved = ResolvedPPOConfig(PPOConfig(), task, budget, 1)
        batch = {"batch": resolved.rollout_length * resolved.n_slots}
        nested = hasattr(config, "ppo")
        config = replace(config, **({"ppo": replace(config.ppo, **batch)} if nested else batch))
    train_agent(EnsembleMethod(), family, PROTOCOL, 15 * SLOTS, seed=0)
    trained = train_agent(plugin(config), family, PROTOCOL, budget // BUDGET_DIVISOR, seed=0)

    start_time = time.perf_counter()
    scored = score_agent(trained.agent, family, PROTOCOL, 0, plugin.privileges)
    return [trained.steps / trained.seconds, scored.steps / (time.perf_counter() - start_time)]


if __name__ == "__main__":
    measurements = {
        "physics": measure_physics,
        "ensemble": measure_ensemble,
        "method": measure_method,
    }
    print(*measurements[sys.argv[1]](*sys.argv[2:]))
