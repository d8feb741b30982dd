"""The built-in families through Gymnasium's own interfaces."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from adaptbench.environments import (
    BUILTIN_FAMILIES,
    FamilyError,
    FamilyOptions,
    build_builtin_family,
)

GYMNASIUM_IDS = {
    "spaceship": "adaptbench/Spaceship-v0",
    "swimmer": "adaptbench/Swimmer-v0",
    "ant-wind": "adaptbench/AntWind-v0",
    "ant-legs": "adaptbench/AntLegs-v0",
    "spaceship-thrust": "adaptbench/SpaceshipThrust-v0",
    "swimmer-motors": "adaptbench/SwimmerMotors-v0",
    "pendulum-gain": "adaptbench/PendulumGain-v0",
    "puck": "adaptbench/Puck-v0",
    "spaceship-wiring": "adaptbench/SpaceshipWiring-v0",
    "spaceship-switch": "adaptbench/SpaceshipSwitch-v0",
    "reacher-motors": "adaptbench/ReacherMotors-v0",
    "cheetah-motors": "adaptbench/CheetahMotors-v0",
    "cheetah-polarity": "adaptbench/CheetahPolarity-v0",
    "cheetah-mass": "adaptbench/CheetahMass-v0",
    "cheetah-crippled": "adaptbench/CheetahCrippled-v0",
    "hopper-params": "adaptbench/HopperParams-v0",
    "walker-params": "adaptbench/WalkerParams-v0",
    "cheetah-velocity": "adaptbench/CheetahVelocity-v0",
}
parametrize_families = pytest.mark.parametrize("name", BUILTIN_FAMILIES)


@parametrize_families
@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
def test_check_env_passes(name):
    env = gymnasium.make(GYMNASIUM_IDS[name], index=5).unwrapped
    needs_opengl = not name.startswith(("spaceship", "pendulum", "puck"))
    check_env(env, skip_render_check=needs_opengl)


@parametrize_families
def test_every_context_changes_the_trajectory_also_after_a_reset(name):
    family = build_builtin_family(name, FamilyOptions(physics="euler"))
    slots = np.arange(len(family.contexts))
    simulator = family.create_simulator(slots.tolist())
    shape = len(slots), *family.action_space.shape
    is_discrete = isinstance(family.action_space, gymnasium.spaces.Discrete)
    actions = [np.full(shape, step if is_discrete else 0.3) for step in range(3)]
    final_observations = []
    for _ in range(2):
        simulator.rngs = [np.random.default_rng(0) for _ in slots]
        assert np.ptp(simulator.reset(slots), axis=0).max() == 0
        obs, reward, *_ = [simulator.step(action) for action in actions][-1]
        final_observations.append(reward[:, None] if family.reward_only else obs)
    np.testing.assert_array_equal(*final_observations)
    distances = np.abs(final_observations[1][:, None] - final_observations[1]).max(axis=2)
    assert distances[~np.eye(len(slots), dtype=bool)].min() > 1e-5


@pytest.mark.parametrize(
    "name", ["spaceship", "spaceship-wiring", "swimmer-motors", "ant-legs", "reacher-motors"]
)
def test_the_vector_env_equals_gymnasiums_loop_over_single_envs(name):
    indices, options = [16, 3, 3], {"physics": "euler", "max_episode_steps": 7}
    actual_env = gymnasium.make_vec(GYMNASIUM_IDS[name], num_envs=3, index=indices, **options)
    expected_env = gymnasium.vector.SyncVectorEnv(
        [
            lambda index=index: gymnasium.make(GYMNASIUM_IDS[name], index=index, **options)
            for index in indices
        ],
        autoreset_mode="SameStep",
    )
    np.testing.assert_array_equal(actual_env.reset(seed=5)[0], expected_env.reset(seed=5)[0])
    actual_env.action_space.seed(0)
    episode_count = 0
    for _ in range(30):
        action = actual_env.action_space.sample()
        *outcome, info = actual_env.step(action)
        *expected, expected_info = expected_env.step(action)
        for actual_value, expected_value in zip(outcome, expected, strict=True):
            np.testing.assert_allclose(actual_value, expected_value, rtol=0, atol=1e-12)
        for slot in np.flatnonzero(expected_info.get("_final_obs", [])):
            assert info["_final_obs"][slot]
            np.testing.assert_allclose(info["final_obs"][slot], expected_info["final_obs"][slot])
            episode_count += 1
    assert episode_count >= 12


@pytest.mark.parametrize(
    ("options", "test", "validation"),
    [
        ({}, (15, 16, 17, 18, 19), (2, 3, 4, 5)),
        ({"split": "interleaved"}, (3, 7, 11, 15, 19), (1, 9, 17)),
        ({"n_envs": 8}, (6, 7), (1,)),
    ],
)
def test_splits_of_the_circle(options, test, validation):
    family = build_builtin_family("spaceship", FamilyOptions(**options))
    assert family.test == test
    assert sorted(family.train + family.test) == list(range(options.get("n_envs", 20)))
    validation_family = family.for_validation()
    assert validation_family.test == validation
    assert sorted(validation_family.train + validation_family.test) == list(family.train)


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("AntLegs", {"index": 19}, "0 to 18, not 19"),
        ("Spaceship", {"index": -1}, "0 to 19, not -1"),
        ("Spaceship", {"n_envs": 10**9}, "8 to 1000"),
        ("AntLegs", {"n_envs": 10}, "no n_envs"),
        ("Swimmer", {"physics": "verlet"}, "physics must be one of"),
    ],
)
def test_bad_options_name_the_cause(env_id, options, message):
    with pytest.raises(FamilyError, match=message):
        gymnasium.make(f"adaptbench/{env_id}-v0", **options)


def test_an_action_of_the_wrong_shape_is_not_broadcast():
    single, batch = (
        gymnasium.make(GYMNASIUM_IDS["swimmer"]),
        gymnasium.make_vec(GYMNASIUM_IDS["swimmer"], num_envs=2),
    )
    for env, action in ((single, np.zeros(1)), (batch, np.zeros((1, 2)))):
        env.reset()
        with pytest.raises(ValueError, match="must have shape"):
            env.step(action)
