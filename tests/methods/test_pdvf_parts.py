import numpy as np
import pytest
import torch
from method_toys import PROTOCOL, Slider, create_slider_family, run_in_training
from pydantic import TypeAdapter, ValidationError
from safetensors.numpy import load_file

from adaptbench.benchmark import Step
from adaptbench.benchmark.harness.scoring import score_agent
from adaptbench.benchmark.harness.stages import StageCache
from adaptbench.benchmark.harness.training import make_task, train_agent
from adaptbench.benchmark.plugins.methods import find_methods
from adaptbench.environments import build_builtin_family
from adaptbench.methods.dynamics.probe import DynamicsEncoder, ProbingAgent
from adaptbench.methods.dynamics.training import train_dynamics_encoder
from adaptbench.methods.pdvf.config import PDVFConfig
from adaptbench.methods.pdvf.ensemble import create_base_policy, create_policies, specialize_policy
from adaptbench.methods.pdvf.experience import Experience, collect_ensemble_experience
from adaptbench.methods.pdvf.value import ValueFunction

TASK = make_task(build_builtin_family("spaceship"), PROTOCOL, (), 10_000)


@pytest.fixture(autouse=True)
def seed_generators():
    torch.manual_seed(0)
    np.random.seed(0)


def test_optimal_embedding_maximizes_w_with_the_sign_of_the_nearest_policy():
    value = ValueFunction(TASK, PDVFConfig(z_pi_size=3), n_policies=4)
    value.ensemble_z_pi = torch.nn.functional.normalize(torch.randn(4, 3))
    candidates = torch.nn.functional.normalize(torch.randn(5000, 3))
    for _ in range(10):
        s0, z_d = np.random.randn(1, 2), np.random.randn(1, 8)
        optimal_z_pi = value.compute_optimal_embedding(s0, z_d)
        max_value = value(s0.repeat(5000, 0), candidates, z_d.repeat(5000, 0)).max()
        assert optimal_z_pi.norm().item() == pytest.approx(1)
        assert max_value * 0.99999 <= value(s0, optimal_z_pi, z_d) <= max_value * 1.01
        assert (value.ensemble_z_pi @ optimal_z_pi[0]).max() > (
            value.ensemble_z_pi @ -optimal_z_pi[0]
        ).max()


def test_optimal_embedding_is_continuous_between_training_environments_despite_noisy_returns():
    def embed_angles(angles, height):
        rows = np.stack([np.full_like(angles, height), np.cos(angles), np.sin(angles)], 1)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    angles, rng = np.radians(np.arange(0, 360, 45)), np.random.default_rng(0)
    policies, envs = np.divmod(np.arange(64), 8)
    policies = (policies + envs) % 8
    returns = np.cos(angles[policies] - angles[envs]) + rng.normal(0, 1, 64)
    experience = Experience(envs, np.zeros((64, 2)), returns, None, None)
    value = ValueFunction(TASK, PDVFConfig(z_pi_size=3, z_d_size=3, z_noise=0.0), n_policies=8)
    value.ensemble_z_pi = value.to_tensor(embed_angles(angles, 1))
    z_pi, z_d_table = value.ensemble_z_pi[policies], embed_angles(angles, 0)[:, None]
    value.fit_returns(experience, z_pi, z_d_table, lambda count: rng.integers(64, size=count), 300)

    all_angles = np.radians(np.arange(0, 360, 3))
    optimal = value.compute_optimal_embedding(np.zeros((120, 2)), embed_angles(all_angles, 0))
    assert (optimal * optimal.roll(1, 0)).sum(1).min() > 0.99
    assert (optimal.numpy() * embed_angles(all_angles, 1)).sum(1).min() > 0.7


def test_the_probe_avoids_actions_that_terminate_an_episode():
    class FragileSlider(Slider):
        def step(self, action):
            obs, reward, _, truncated, info = super().step(action)
            return obs, reward, bool(action[0] > 0.1), truncated, info

    def compute_episode_lengths(ctx):
        config = PDVFConfig(probe_steps=2, scout_share=1e-4, fit_steps=1)
        encoder, _ = train_dynamics_encoder(ctx, config)
        return ctx.rollout(ProbingAgent(encoder), [0, 1], episodes=1).lengths

    family = create_slider_family(make=FragileSlider)
    # The initial offset of the first action is 0.3, which terminates the episode.
    assert run_in_training(compute_episode_lengths, family, 100_000).tolist() == [[8], [8]]


def test_a_discrete_probe_takes_each_action_in_turn_unless_it_was_stored_without_offsets():
    task = make_task(build_builtin_family("spaceship-wiring"), PROTOCOL, (), 10_000)
    encoder, obs = DynamicsEncoder(task, PDVFConfig(probe_steps=6)), np.zeros((1, 2))
    encoder.probe_policy.actor.weights[-1].data[0, 2] = 5

    def list_actions():
        return [encoder.compute_probe_action(obs, timestep).item() for timestep in range(6)]

    assert list_actions() == [0, 1, 2, 3, 0, 1]
    arrays = encoder.to_arrays()
    del arrays["probe_offsets"]
    encoder.load_arrays(arrays)
    assert list_actions() == [2] * 6


def test_a_probe_has_at_most_16_steps_and_ends_with_its_episode():
    with pytest.raises(ValidationError, match="probe_steps"):
        TypeAdapter(PDVFConfig).validate_python({"probe_steps": 17})

    class ZeroActionAgent(ProbingAgent):
        def act_adapted(self, obs):
            return np.zeros((len(obs), 2))

    agent, probing = ZeroActionAgent(DynamicsEncoder(TASK, PDVFConfig(probe_steps=4))), []
    agent.begin(2)
    for t in range(12):
        obs = np.full((2, 2), float(t))
        action = agent.act(obs)
        probing.append(action.any(axis=1))
        done = np.array([t in (1, 6), t == 6])
        agent.observe(Step(obs, action, None, obs + 1, done, done & False, done | True))
    assert np.sum(probing, axis=0).tolist() == [2, 4]
    assert agent.probes[:, :, 0].tolist() == [[0, 1, 1, 1], [0, 1, 2, 3]]


def test_specialized_policy_equals_the_base_policy_conditioned_on_z_d():
    base_policy = create_base_policy(TASK, PDVFConfig())
    for tensor in base_policy.parameters():
        tensor.data.normal_(0, 0.3)
    base_policy.normalizer.update_statistics(2 * torch.randn(1, 10, 50) + 1)
    obs, z_d = np.random.randn(3, 2), np.random.randn(3, 8)
    experts = create_policies(TASK, PDVFConfig(), 3).load_arrays(
        specialize_policy(base_policy, z_d)
    )

    def compute_outputs(policy, rows):
        inputs = policy.normalize_inputs(rows)
        value = policy.compute_value(inputs, policy.get_env_embedding(np.arange(3)))
        return torch.cat((policy.compute_action_parameters(inputs), value), 1).mT.reshape(3, -1)

    torch.testing.assert_close(
        compute_outputs(experts, obs), compute_outputs(base_policy, np.hstack((obs, z_d)))
    )


def test_experience_starts_with_each_expert_in_its_environment_and_repeats_no_pair():
    def collect_pairs(ctx):
        experience, policies = collect_ensemble_experience(
            ctx, create_policies(ctx.task, PDVFConfig(), 9), 9
        )
        return list(zip(policies.tolist(), experience.env.tolist(), strict=True))

    pairs = run_in_training(collect_pairs, create_slider_family([(1, 1), (2, 1), (3, 1)]), 1000)
    assert pairs[:3] == [(0, 0), (1, 1), (2, 2)]
    assert sorted(pairs) == [(policy, env) for policy in range(9) for env in range(3)]


def test_ablations_reuse_the_stages_and_refit_only_the_expected_modules(tmp_path):
    def train_variant(name):
        (method,) = find_methods(name)
        config, cache = PDVFConfig(fit_steps=20), StageCache(tmp_path, "")
        state = train_agent(
            method(config), create_slider_family(), PROTOCOL, 3000, 0, stages=cache
        ).agent.state()
        return state, len(list(tmp_path.glob("*.safetensors")))

    (no_value, first_count), (no_policy, second_count), (full, third_count) = map(
        train_variant, ["pdvf-no-dagger-value", "pdvf-no-dagger-policy", "pdvf"]
    )
    assert (second_count, third_count) == (first_count + 1, first_count + 2)
    assert train_variant("pdvf-nn")[1] == train_variant("pdvf-kmeans")[1] == third_count
    stages = [load_file(path) for path in tmp_path.glob("*.safetensors")]
    (initial_state,) = (stage for stage in stages if "z_pi" in stage)

    def get_refitted_modules(state):
        return {
            key.split(".")[0] for key in state if not np.array_equal(state[key], initial_state[key])
        }

    assert get_refitted_modules(no_value) == {"decoder"}
    assert get_refitted_modules(no_policy) == {"value"}
    assert get_refitted_modules(full) == {"decoder", "value"}


@pytest.mark.parametrize(
    ("name", "options"), [("pdvf-nn", {}), ("pdvf-kmeans", {}), ("pdvf", {"warm_start": False})]
)
def test_the_variants_solve_opposite_dynamics(name, options):
    (method,) = find_methods(name)
    config = PDVFConfig(probe_steps=1, fit_steps=100, **options)
    agent = train_agent(method(config), create_slider_family(), PROTOCOL, 20_000, 0).agent
    assert (
        min(
            score.returns[0]
            for score in score_agent(agent, create_slider_family(), PROTOCOL, 0).scores
        )
        > 3
    )


@pytest.mark.parametrize(
    "name", ["pdvf", "pdvf-kmeans", "ppo-dyn", "rma", "maml", "rl2", "ppo-env"]
)
@pytest.mark.parametrize("n_envs", [1, 20])
def test_training_succeeds_with_min_budget(name, n_envs):
    (method,) = find_methods(name)
    family = create_slider_family([(gain + 1, 1) for gain in range(n_envs)])
    min_budget = method().min_budget(make_task(family, PROTOCOL, method.privileges, 1))
    result = train_agent(method(), family, PROTOCOL, min_budget, 0)
    scores = score_agent(result.agent, family, PROTOCOL, 0, method.privileges).scores
    assert np.isfinite([score.returns for score in scores]).all()
