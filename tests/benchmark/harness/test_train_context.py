"""Budgets, checkpoints, seeding and argument validation during training."""

import copy
import random

import numpy as np
import pytest
from harness_toys import (
    RecordingAgent,
    create_toy_family,
    sample_random_streams,
    take_steps,
    train_with,
)

from adaptbench.benchmark import BudgetExceededError, ContractError, Method
from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.harness.training import train_agent


def test_a_method_can_use_exactly_its_budget():
    def train(ctx):
        take_steps(ctx, [0, 1, 1], 4)
        ctx.rollout(RecordingAgent(), [0, 3], 2)
        return ctx.steps_used, ctx.steps_left

    assert train_with(train, budget=20)[0] == (12 + 2 + 6, 0)
    with pytest.raises(BudgetExceededError):
        train_with(train, budget=19)


def test_a_deep_copy_of_a_vector_environment_consumes_the_same_budget():
    def train(ctx):
        envs = ctx.make_envs([0, 1])
        envs.reset()
        copy.deepcopy(envs).step(np.ones((2, 1)))

    assert train_with(train)[1].steps == 2


def test_a_per_env_budget_cannot_be_moved_between_environments():
    options = {"privileges": ("per_env",), "budget": 5}
    assert train_with(lambda ctx: (take_steps(ctx, [0, 1], 5), ctx.budget)[1], **options)[0] == 10
    with pytest.raises(BudgetExceededError, match=r"environment 1 .* 5 steps"):
        train_with(lambda ctx: take_steps(ctx, [1], 6), **options)


def test_a_checkpoint_changes_neither_the_budget_nor_the_agent_nor_the_random_streams():
    class StochasticAgent(RecordingAgent):
        def act(self, obs):
            np.random.random()
            return super().act(obs)

    def train(ctx, agent=None):
        take_steps(ctx, [0], 2)
        if agent:
            ctx.checkpoint(agent)
        return take_steps(ctx, [0], 1).tolist(), np.random.random(), ctx.rng.random()

    agent = StochasticAgent()
    samples, result = train_with(lambda ctx: train(ctx, agent))
    assert (samples, result.steps, agent.calls) == (train_with(train)[0], 3, [])
    (point,) = result.findings.curve
    assert (point.steps, point.returns) == (2, [1904.5, 3804.5, 5704.5])


def test_training_depends_only_on_its_seed():
    expected = train_with(sample_random_streams)[0]
    np.random.seed(5)
    random.seed(5)
    assert train_with(sample_random_streams)[0] == expected
    assert len({*expected, *train_with(sample_random_streams, seed=1)[0]}) == 2 * len(expected)


def test_contract_violations_raise_errors_that_name_the_cause():
    class NoAgentMethod(Method):
        def train(self, ctx):
            pass

    with pytest.raises(ContractError, match="must return an Agent"):
        train_agent(NoAgentMethod(), create_toy_family(), Protocol(), 10, 0)
    with pytest.raises(ContractError, match="inside another stage"):
        train_with(lambda ctx: ctx.stage("a", None, lambda: ctx.stage("b", None, dict)))
    with pytest.raises(ContractError, match="episodes=0"):
        train_with(lambda ctx: ctx.rollout(RecordingAgent(), [0], 0))
