"""Every built-in method passes the same contract checks as a user's plugin."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

from adaptbench.benchmark.authoring import check
from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.harness.scoring import score_agent
from adaptbench.benchmark.harness.training import make_task, train_agent
from adaptbench.benchmark.plugins.families import find_family
from adaptbench.benchmark.plugins.methods import create_method_registry

REGISTRY = create_method_registry()
parametrize_methods = pytest.mark.parametrize("name", REGISTRY.names)


def test_the_registry_loads_every_built_in_method():
    assert REGISTRY.load_errors == {}
    assert {"pdvf", "pdvf-nn", "ppo-env", "maml", "rl2", "rma", "random"} <= set(REGISTRY.names)


@parametrize_methods
def test_a_built_in_method_passes_the_check(name):
    assert re.match(f"{name}: ok, saving.*loaded", check(name)[-1])


@parametrize_methods
def test_a_method_trains_at_its_minimum_budget_and_scoring_does_not_change_its_state(name):
    family = find_family(Path(__file__).parents[3] / "examples" / "cartpole_length.py")
    protocol = Protocol(test_trials=2, train_trials=1, curve_trials=0, max_steps=30)
    method = REGISTRY.plugins[name].value()
    task = make_task(family, protocol, method.privileges, 1)
    budget = max(1, math.ceil(method.min_budget(task) / task.budget))
    agent = train_agent(method, family, protocol, budget, seed=0).agent
    expected_state = {key: array.copy() for key, array in agent.state().items()}

    scores = score_agent(agent, family, protocol, 0, method.privileges).scores
    assert [score.env for score in scores if score.split == "test"] == [5, 6]
    assert all(1 <= value <= 30 for score in scores for value in score.returns)
    np.testing.assert_equal(agent.state(), expected_state)
    assert score_agent(agent, family, protocol, 0, method.privileges).scores == scores
