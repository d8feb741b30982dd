"""The information that a plugin can access, with and without privileges."""

from contextlib import suppress

import numpy as np
import pytest
from gymnasium import Env
from harness_toys import (
    TEST_CONTEXTS,
    TRAIN_CONTEXTS,
    CountdownEnv,
    RecordingAgent,
    create_toy_family,
    train_with,
)

from adaptbench.benchmark import BudgetExceededError, ContractError
from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.harness.scoring import score_agent
from adaptbench.environments import Family, Simulator


def collect_public_values(value, path="", ancestors=()):
    """Every value that is reachable through public attributes and items, by its path."""
    assert not isinstance(value, Family | Simulator | Env), path
    if isinstance(value, np.ndarray | np.generic):
        return {path: repr(value.tolist())}
    if value is None or isinstance(value, str | int | float | np.dtype):
        return {path: repr(value)}
    if isinstance(value, np.random.Generator):
        return {path: repr(value.bit_generator.state)}
    if callable(value) or any(value is outer for outer in ancestors):
        return {}
    if isinstance(value, dict | list | tuple):
        parts = dict(value.items() if isinstance(value, dict) else enumerate(value))
    else:
        parts = {}
        # Timings vary, and Gymnasium seeds a space's generator from the system on first use.
        for name in set(dir(value)) - {"agent_seconds", "np_random", "np_random_seed"}:
            if not name.startswith("_"):
                with suppress(ContractError):
                    parts[name] = getattr(value, name)
    values = {}
    for name, part in parts.items():
        values |= collect_public_values(part, f"{path}.{name}", (*ancestors, value))
    return values


def probe_context(ctx):
    """Call the context's methods, and return every value that is reachable from the results."""
    agent, indices = RecordingAgent(), range(ctx.n_train_envs)
    envs = ctx.make_envs(indices)
    results = [ctx, envs, envs.reset(), ctx.rollout(agent, indices), ctx.checkpoint(agent)]
    results += [envs.step(np.ones((ctx.n_train_envs, 1))) for _ in range(4)]
    results += [ctx.embedding("z", np.eye(ctx.n_train_envs), indices), agent.calls]
    return collect_public_values(results)


@pytest.mark.parametrize("privileges", [(), ("train_context",), ("trial_context",)])
def test_training_inputs_do_not_depend_on_the_test_environments(privileges):
    original, modified = (
        train_with(probe_context, family=create_toy_family(test=test), privileges=privileges)[0]
        for test in (TEST_CONTEXTS, [(1, -5), (2, 1e6), (3, 0)])
    )
    assert original == modified
    assert ".0.task.budget" in original
    assert {path for path in original if "context" in path} == (
        {".0.contexts"} if privileges else set()
    )


def test_the_probe_detects_test_environments_when_they_are_accessible():
    original, modified = (
        train_with(probe_context, family=create_toy_family(test=test), privileges=("per_env",))[0]
        for test in (TEST_CONTEXTS, [(2, 700), (9, 801)])
    )
    assert original != modified


def test_info_contains_only_the_final_observation():
    def train(ctx):
        envs = ctx.make_envs([1, 3])
        return envs.reset(), envs.step(np.ones((2, 1))), envs.step(np.ones((2, 1)))

    reset, first, second = train_with(train)[0]
    assert reset[1] == first[4] == {}
    assert second[4].keys() == {"final_obs", "_final_obs", "final_info", "_final_info"}
    assert second[4]["final_info"] == {}
    assert second[4]["_final_obs"].tolist() == [True, False]
    assert (second[4]["final_obs"][0, 0], second[0][0, 0]) == (2, 0)


def test_trial_inputs_contain_no_context_or_environment_index():
    def collect_agent_inputs(test, privileges=()):
        agent = RecordingAgent()
        score_agent(
            agent, create_toy_family(test=test), Protocol(rewards_visible=False), 0, privileges
        )
        return collect_public_values(agent.calls)

    other_gains = [(2, 1), (9, 2)]
    assert (
        collect_agent_inputs(TEST_CONTEXTS)
        == collect_agent_inputs(other_gains)
        == collect_agent_inputs(other_gains, ("train_context",))
    )
    assert collect_agent_inputs(TEST_CONTEXTS, ("trial_context",)) != collect_agent_inputs(
        other_gains, ("trial_context",)
    )


def get_slot_gains(agent):
    return agent.get_arguments("observe")[0].reward - 1


def test_a_slot_index_does_not_identify_its_split():
    agents = [RecordingAgent() for _ in range(20)]
    for seed, agent in enumerate(agents):
        score_agent(
            agent, create_toy_family(), Protocol(episodes=1, test_trials=2, train_trials=1), seed
        )
    is_test_env = np.array([get_slot_gains(agent) >= 700 for agent in agents])
    assert is_test_env.any(axis=0).all()
    assert not is_test_env.all(axis=0).any()


@pytest.mark.parametrize("indices", [[4], [5], [0, -1], [], [0.0], [True], [[0]], 0])
def test_no_index_selects_a_test_environment(indices):
    created_contexts = []
    family = create_toy_family(
        make=lambda context: created_contexts.append(context) or CountdownEnv(context)
    )
    for train in (
        lambda ctx: ctx.make_envs(indices),
        lambda ctx: ctx.rollout(RecordingAgent(), indices),
    ):
        with pytest.raises(ContractError, match=r"indices.*(integers|0 to 3)"):
            train_with(train, family=family)
    assert not set(created_contexts) & set(TEST_CONTEXTS)


def test_a_method_that_suppresses_budget_errors_cannot_exceed_its_budget():
    actions = []

    class CountingEnv(CountdownEnv):
        def step(self, action):
            actions.append(action)
            return super().step(action)

    def train(ctx):
        for slot_count in (3, 1):
            envs = ctx.make_envs([3] * slot_count)
            envs.reset()
            for _ in range(30):
                with suppress(BudgetExceededError):
                    envs.unwrapped.step(np.ones((slot_count, 1)))
        with pytest.raises(BudgetExceededError, match="budget is 20"):
            ctx.rollout(RecordingAgent(), [0])

    assert (
        train_with(train, family=create_toy_family(make=CountingEnv), budget=20)[1].steps
        == len(actions)
        == 20
    )


@pytest.mark.parametrize("privileges", [(), ("per_env",)])
def test_contexts_require_a_privilege(privileges):
    with pytest.raises(ContractError, match="train_context"):
        train_with(lambda ctx: ctx.contexts, privileges=privileges)


def test_train_context_gives_scaled_training_contexts_and_does_not_call_reveal():
    agent = RecordingAgent()
    (contexts, _), _ = train_with(
        lambda ctx: (ctx.contexts, ctx.rollout(agent, [0])), privileges=("train_context",)
    )
    np.testing.assert_allclose(contexts, (np.array(TRAIN_CONTEXTS) - (5, 25)) / (4, 15))
    assert agent.get_arguments("reveal") == []


def test_trial_context_reveals_the_context_of_each_slot_before_the_first_action():
    agent = RecordingAgent()
    score_agent(agent, create_toy_family(), Protocol(), 0, ("trial_context",))
    assert [name for name, _ in agent.calls[:3]] == ["begin", "reveal", "act"]
    np.testing.assert_allclose(
        agent.get_arguments("reveal")[0][:, 1] * 15 + 25, get_slot_gains(agent)
    )


def test_per_env_trains_and_is_scored_only_on_the_test_environments():
    trials, _ = train_with(
        lambda ctx: ctx.rollout(RecordingAgent(), [1, 0], 1), privileges=("per_env",)
    )
    assert trials.returns.ravel().tolist() == [2406, 1403]
    agent = RecordingAgent()
    scores = score_agent(agent, create_toy_family(), Protocol(), 0, ("per_env",)).scores
    assert [(score.split, score.env) for score in scores] == [("test", 4), ("test", 5)]
    np.testing.assert_array_equal(
        700 + 100 * agent.get_arguments("reveal")[0], get_slot_gains(agent)
    )


def test_the_validation_split_never_creates_a_test_environment():
    created_contexts = []
    family = create_toy_family(
        make=lambda context: created_contexts.append(context) or CountdownEnv(context)
    ).for_validation()
    trials, result = train_with(
        lambda ctx: (ctx.checkpoint(RecordingAgent()), ctx.rollout(RecordingAgent(), [0, 1, 2], 1))[
            1
        ],
        family=family,
    )
    scores = score_agent(result.agent, family, Protocol(), 0).scores
    assert trials.returns.ravel().tolist() == [11, 96, 126]
    assert [score.env for score in scores if score.split == "test"] == [1]
    assert set(created_contexts) == set(TRAIN_CONTEXTS)
