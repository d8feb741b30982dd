"""The vector API against `SyncVectorEnv`, copies of environments, and MuJoCo's warnings."""

import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as vector_wrappers

from adaptbench.environments import GymFamily, MujocoVariation, validate_family

INDICES = [16, 3, 3]
COPY_FUNCTIONS = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


def make_vector_pair(env_id, autoreset_mode, **options):
    """Return our vector environment and Gymnasium's loop over the single environments."""
    env_id, options = f"adaptbench/{env_id}-v0", {"max_episode_steps": 4} | options
    actual = gymnasium.make_vec(env_id, 3, index=INDICES, autoreset_mode=autoreset_mode, **options)
    factories = [lambda i=index: gymnasium.make(env_id, index=i, **options) for index in INDICES]
    return actual, SyncVectorEnv(factories, autoreset_mode=autoreset_mode)


def assert_equal_rollouts(actual, expected, is_partial_reset=True):
    def reset_both(seed=None, **options):
        observations = [
            env.reset(seed=seed, options=dict(options))[0] for env in (actual, expected)
        ]
        np.testing.assert_allclose(*observations, atol=1e-9)

    reset_both([7, 2, 9])
    actual.action_space.seed(0)
    for step in range(14):
        if step == 2 and is_partial_reset:
            reset_both([1, None, 5], reset_mask=np.array([True, True, False]))
        actions = actual.action_space.sample()
        *actual_result, actual_info = actual.step(actions)
        *expected_result, expected_info = expected.step(actions)
        expected_result[3] &= ~expected_result[2]  # a terminated episode is not also truncated
        for actual_value, expected_value in zip(actual_result, expected_result, strict=True):
            np.testing.assert_allclose(actual_value, expected_value, atol=1e-9)
        assert actual_info.keys() == expected_info.keys()
        if "final_info" in expected_info:
            assert actual_info["final_info"] == expected_info["final_info"]
            np.testing.assert_array_equal(actual_info["_final_info"], expected_info["_final_info"])
        if "episode" in expected_info:
            np.testing.assert_allclose(actual_info["episode"]["r"], expected_info["episode"]["r"])
        is_done = expected_result[2] | expected_result[3]
        if is_done.any() and expected.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            reset_both(reset_mask=is_done)


@pytest.mark.parametrize("autoreset_mode", AutoresetMode)
@pytest.mark.parametrize("env_id", ["Spaceship", "AntWind"])
def test_each_autoreset_mode_equals_sync_vector_env(env_id, autoreset_mode):
    assert_equal_rollouts(*make_vector_pair(env_id, autoreset_mode))


@pytest.mark.parametrize(
    "wrapper",
    [
        vector_wrappers.NormalizeObservation,
        vector_wrappers.NormalizeReward,
        vector_wrappers.RecordEpisodeStatistics,
        vector_wrappers.FlattenObservation,
        vector_wrappers.ClipAction,
    ],
)
def test_next_step_mode_works_under_vector_wrappers(wrapper):
    pair = make_vector_pair("Swimmer", "NextStep")
    assert_equal_rollouts(*map(wrapper, pair), is_partial_reset=False)


def test_invalid_vector_calls_name_the_argument():
    envs, _ = make_vector_pair("Spaceship", "Disabled", max_episode_steps=1)
    with pytest.raises(ValueError, match="num_envs=3"):
        envs.reset(seed=[1, 2])
    with pytest.raises(ValueError, match="reset_mask"):
        envs.reset(options={"reset_mask": np.array([0, 1, 2])})
    envs.reset()
    envs.step(np.zeros((3, 2)))
    with pytest.raises(RuntimeError, match="autoreset is disabled"):
        envs.step(np.zeros((3, 2)))
    with pytest.raises(ValueError, match="NextStep"):
        make_vector_pair("Spaceship", "later")


def test_vector_env_renders_every_slot():
    actual, expected = make_vector_pair("Spaceship", "SameStep", render_mode="rgb_array")
    for envs in (actual, expected):
        envs.reset(seed=0)
        envs.step(np.array([[3.0, 3], [-3, 3], [0, 3]]))
    np.testing.assert_array_equal(actual.render(), expected.render())


@pytest.mark.parametrize("copy_env", COPY_FUNCTIONS)
@pytest.mark.parametrize("make_env", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize("env_id", ["AntWind", "AntLegs", "Swimmer", "SwimmerMotors"])
def test_copy_made_mid_episode_continues_identically(env_id, make_env, copy_env):
    env = make_env(f"adaptbench/{env_id}-v0", index=5, max_episode_steps=20)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(30)]
    for action in actions[:15]:
        env.step(action)
    results = [
        [*(instance.step(action) for action in actions[15:]), instance.reset()]
        for instance in (copy_env(env), env)
    ]
    np.testing.assert_equal(*results)


def declare_variation(env_id):
    return MujocoVariation(env=env_id, train={"mass": 0.8}, test={"mass": 1.3}).create_gym_family(
        "varied"
    )


@pytest.mark.parametrize("copy_simulator", COPY_FUNCTIONS)
def test_copy_of_a_variation_keeps_its_context_and_state(copy_simulator):
    simulator, actions = (
        declare_variation("Hopper-v5").build().create_simulator([0, 1, 1]),
        np.ones((3, 3)),
    )
    simulator.reset(np.arange(3))
    simulator.step(actions)
    np.testing.assert_equal(copy_simulator(simulator).step(actions), simulator.step(actions))


@pytest.mark.parametrize("env_id", ["Ant-v5", "Humanoid-v5", "Reacher-v5", "Hopper-v5"])
def test_slots_of_one_context_equal_separate_envs(env_id):
    declared, rng = declare_variation(env_id), np.random.default_rng(0)
    family = declared.build()
    simulator = family.create_simulator([1, 1, 1])
    simulator.rngs = [np.random.default_rng(slot) for slot in range(3)]
    envs = [declared.make({"mass": 1.3}) for _ in range(3)]
    seeds = [int(np.random.default_rng(slot).integers(2**31)) for slot in range(3)]
    expected = [env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)]
    np.testing.assert_array_equal(simulator.reset(np.arange(3)), expected)
    for _ in range(30):
        actions = rng.uniform(-0.4, 0.4, (3, *family.action_space.shape)).astype(np.float32)
        expected = [env.step(action)[:3] for env, action in zip(envs, actions, strict=True)]
        np.testing.assert_equal(list(zip(*simulator.step(actions)[:3], strict=True)), expected)


def test_many_slots_make_one_mujoco_env_for_each_context():
    masses = []

    def make_env(mass):
        masses.append(mass)
        return declare_variation("Hopper-v5").make({"mass": mass})

    family = GymFamily("hopper", make_env, [1.0], [2.0]).build()
    masses.clear()
    family.create_simulator([0, 1] * 100)
    assert masses == [1.0, 2.0]


def make_half_cheetah(gravity):
    env = gymnasium.make("HalfCheetah-v5", max_episode_steps=5)
    env.unwrapped.model.opt.gravity[2] = -gravity
    return env


@pytest.mark.parametrize(
    "declared",
    [declare_variation("HalfCheetah-v5"), GymFamily("cheetah", make_half_cheetah, [9], [5])],
)
def test_mujoco_deprecation_warnings_are_discarded(declared, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="error"):
        validate_family(declared.build().limit_horizon(5))
    assert (*capfd.readouterr(), *tmp_path.iterdir()) == ("", "")
