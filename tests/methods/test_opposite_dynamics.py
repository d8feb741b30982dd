"""Two environments in which the optimal actions are opposite, so a high return needs adaptation."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from method_toys import HORIZON, PROTOCOL, create_slider_family

from adaptbench.benchmark import Agent, Step
from adaptbench.benchmark.harness.scoring import score_agent
from adaptbench.benchmark.harness.training import train_agent
from adaptbench.benchmark.plugins.methods import find_methods

BUDGET = 30_000
OPTIONS = {"pdvf": {"probe_steps": 1}, "ppo-dyn": {"probe_steps": 1}}
FAMILY = create_slider_family()


@cache
def train_method(name):
    (method,) = find_methods(name)
    return train_agent(method(method.Config(**OPTIONS.get(name, {}))), FAMILY, PROTOCOL, BUDGET, 0)


def compute_relative_returns(agent):
    """(environments, episodes): returns as a fraction of the optimal return."""
    scores = score_agent(agent, FAMILY, PROTOCOL, 0).scores
    return np.array([score.returns for score in scores]) / (0.7 * HORIZON)


class MirroredAgent(Agent):
    """Passes `agent` the transitions that its actions would cause in the other environment."""

    def __init__(self, agent):
        self.agent = agent

    def begin(self, n_trials):
        self.agent.begin(n_trials)

    def act(self, obs):
        return self.agent.act(obs)

    def observe(self, step):
        self.agent.observe(
            replace(
                step,
                next_obs=2 * step.obs - step.next_obs,
                reward=-step.reward - step.action[:, 0] ** 2 / 2,
            )
        )


@pytest.mark.parametrize(
    ("name", "episode"), [("pdvf", 0), ("ppo-dyn", 0), ("rl2", 0), ("rma", 0), ("maml", -1)]
)
def test_method_succeeds_in_both_environments_and_fails_on_mirrored_transitions(name, episode):
    # The first action is uninformed. If it is wrong, episode 1 can reach at most 0.66.
    agent = train_method(name).agent
    assert compute_relative_returns(agent)[:, episode].min() > 0.55
    assert compute_relative_returns(MirroredAgent(agent))[:, episode].max() < -0.5


def test_memoryless_policy_fails_in_one_environment():
    assert compute_relative_returns(train_method("ppo-all").agent)[:, 0].min() < 0.2


def test_maml_fails_in_one_environment_before_its_first_inner_step():
    assert compute_relative_returns(train_method("maml").agent)[:, 0].min() < 0.2


def test_swapping_the_probes_swaps_pdvf_embeddings_and_actions():
    def compute_policy_choice(gains):
        agent, obs = train_method("pdvf").agent, np.zeros((2, 1))
        agent.begin(2)
        action, done = agent.act(obs), np.zeros(2, bool)
        agent.observe(Step(obs, action, np.zeros(2), action * gains, done, done, ~done))
        return agent.z_pi.numpy().copy(), agent.act(obs).ravel()

    z_pi, actions = compute_policy_choice([[1], [-1]])
    swapped_z_pi, swapped_actions = compute_policy_choice([[-1], [1]])
    assert actions[0] > 0.9 and actions[1] < -0.9
    np.testing.assert_allclose(swapped_z_pi, z_pi[::-1], atol=1e-5)
    np.testing.assert_allclose(swapped_actions, actions[::-1], atol=1e-5)


def test_pdvf_reads_no_reward():
    agent = train_method("pdvf").agent

    class RewardlessAgent(MirroredAgent):
        def observe(self, step):
            self.agent.observe(replace(step, reward=None))

    np.testing.assert_array_equal(
        compute_relative_returns(RewardlessAgent(agent)), compute_relative_returns(agent)
    )


def test_pdvf_diagnostics_show_that_every_phase_learns():
    findings = train_method("pdvf").findings
    assert set(findings.embeddings) == {"z_d", "z_pi"}
    assert findings.diagnostics["z_d_identification"] == 1
    assert min(findings.diagnostics["expert_returns"]) > 0.7 * HORIZON
    assert min(findings.diagnostics["decoded_returns"]) > 0.7 * HORIZON
    assert findings.diagnostics["z_pi_star_cosine"] > 0.5
