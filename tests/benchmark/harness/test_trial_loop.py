"""Trials and scores on the three-step toy, against returns computed by hand."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from harness_toys import RecordingAgent, create_toy_family, train_with

from adaptbench.benchmark import ContractError
from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.harness.scoring import score_agent
from adaptbench.benchmark.harness.trials import validate_actions

# In episode e, an episode of n steps returns n x gain x e + (1 + ... + n).
EXPECTED_RETURNS = {
    0: [11, 21, 31],
    1: [43, 83, 123],
    2: [96, 186, 276],
    3: [126, 246, 366],
    4: [1403, 2803, 4203],
    5: [2406, 4806, 7206],
}


def run_rollout(agent, indices, episodes=None, **options):
    return train_with(lambda ctx: ctx.rollout(agent, indices, episodes), **options)


def get_returns(agent, protocol=None, seed=0):
    scores = score_agent(agent, create_toy_family(), protocol or Protocol(), seed).scores
    return {score.env: score.returns for score in scores}


def test_returns_and_lengths_are_exact_when_slots_end_at_different_times():
    trials, result = run_rollout(RecordingAgent(), [3, 0, 2, 1])
    assert trials.returns.tolist() == [EXPECTED_RETURNS[env] for env in (3, 0, 2, 1)]
    assert trials.lengths.tolist() == [[3] * 3, [1] * 3, [3] * 3, [2] * 3]
    assert result.steps == 27  # and not the 4 x 9 of the whole batch


def test_steps_have_final_observations_and_mark_inactive_rows():
    agent = RecordingAgent()
    steps = run_rollout(agent, [1, 2, 3], episodes=2)[0].steps
    assert steps.active.T.tolist() == [[1, 1, 1, 1, 0, 0], [1] * 6, [1] * 6]
    assert steps.terminated.T.tolist() == [[0, 1, 0, 1, 0, 0], [0, 0, 1, 0, 0, 1], [0] * 6]
    assert steps.truncated.T.tolist() == [[0] * 6, [0] * 6, [0, 0, 1, 0, 0, 1]]
    assert steps.obs[:, 1, 0].tolist() == [0, 1, 2, 0, 1, 2]
    assert steps.next_obs[:, 1, 0].tolist() == [1, 2, 3, 1, 2, 3]
    assert steps.reward[:, 0].tolist() == [21, 22, 41, 42, 0, 0]
    assert steps.obs[2, 1, 1] == steps.next_obs[2, 1, 1] != steps.obs[3, 1, 1]
    np.testing.assert_array_equal(agent.get_arguments("act"), steps.obs)
    np.testing.assert_array_equal(
        [step.next_obs for step in agent.get_arguments("observe")], steps.next_obs
    )


def test_scores_are_exact_and_labeled():
    agent = RecordingAgent()
    scores = score_agent(agent, create_toy_family(), Protocol(), seed=0).scores
    assert [(score.env, score.split, score.trials, score.returns) for score in scores] == [
        (env, *(("train", 2) if env < 4 else ("test", 10)), returns)
        for env, returns in EXPECTED_RETURNS.items()
    ]
    assert agent.get_arguments("begin") == [4 * 2 + 2 * 10]


def test_max_steps_truncates_episodes_in_training_and_in_scoring():
    protocol = Protocol(max_steps=2, episodes=1)
    assert get_returns(RecordingAgent(), protocol)[5] == [1603]
    assert run_rollout(RecordingAgent(), [3], protocol=protocol)[0].lengths.tolist() == [[2]]


def test_hidden_rewards_are_zeros_for_the_agent_and_still_count():
    protocol = Protocol(rewards_visible=False)
    scored_agent, rollout_agent = RecordingAgent(), RecordingAgent()
    assert get_returns(scored_agent, protocol) == EXPECTED_RETURNS
    assert (
        run_rollout(rollout_agent, [0], protocol=protocol)[0].steps.reward.ravel().tolist()
        == EXPECTED_RETURNS[0]
    )
    assert not any(
        step.reward.any()
        for step in scored_agent.get_arguments("observe") + rollout_agent.get_arguments("observe")
    )


def test_an_agent_that_mutates_its_inputs_changes_no_score():
    class MutatingAgent(RecordingAgent):
        def observe(self, step):
            super().observe(step)
            for field in step.__slots__:
                getattr(step, field)[:] = 1

    assert get_returns(MutatingAgent()) == EXPECTED_RETURNS
    assert run_rollout(MutatingAgent(), [1], 1)[0].steps.reward.tolist() == [[21], [22]]


def test_actions_of_inactive_rows_are_ignored():
    class NanAfterTrialAgent(RecordingAgent):
        def act(self, obs):
            return np.where(self.episode[:, None] > 3, np.nan, super().act(obs))

    assert get_returns(NanAfterTrialAgent()) == EXPECTED_RETURNS


def collect_initial_states(seed=0, agent=None, **protocol):
    """The random part of every initial state that the agent observed."""
    agent = agent or RecordingAgent()
    get_returns(agent, Protocol(**protocol), seed)
    return set(np.array(agent.get_arguments("act"))[..., 1].ravel())


def test_initial_states_depend_on_the_seed_and_not_on_the_agent_or_the_batch():
    class StochasticAgent(RecordingAgent):
        def act(self, obs):
            return super().act(obs) + np.random.random((len(obs), 1))

    assert len(collect_initial_states()) == 28 * 3
    assert collect_initial_states(agent=StochasticAgent()) == collect_initial_states()
    assert (
        collect_initial_states(test_trials=3, train_trials=0, episodes=2) < collect_initial_states()
    )
    assert not collect_initial_states(seed=1) & collect_initial_states()
    np.random.seed(1)
    first, next_sample = get_returns(StochasticAgent()), np.random.random()
    assert get_returns(StochasticAgent()) == first != get_returns(StochasticAgent(), seed=1)
    assert next_sample == np.random.RandomState(1).random()


@pytest.mark.parametrize(
    ("space", "actions", "message"),
    [
        (Box(-1, 1, (1,)), [0.0, 0.0], r"shape \(2,\), but must have shape \(2, 1\)"),
        (Box(-1, 1, (1,)), None, "shape"),
        (Box(-1, 1, (1,)), [[0.0], [np.nan]], "NaN"),
        (Box(-1, 1, (1,)), [[np.inf], [0.0]], "infinity"),
        (Discrete(2), [0, 2], "integers from 0 to 1"),
        (Discrete(2), [-1, 0], "integers from 0 to 1"),
        (Discrete(2), [0.0, 1.0], "integers"),
    ],
)
def test_invalid_actions_raise_an_error_that_names_the_cause(space, actions, message):
    with pytest.raises(ContractError, match=message):
        validate_actions(actions, space, 2, slice(None))
