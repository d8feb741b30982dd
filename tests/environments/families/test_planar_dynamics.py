"""The pendulum, the puck and Spaceship's wiring and switch against scalar references."""

import math
import pickle
from collections import Counter
from itertools import permutations, product

import gymnasium
import numpy as np
import pytest
from test_builtin_dynamics import step_spaceship

from adaptbench.environments import FamilyError, FamilyOptions, build_builtin_family

FAMILY_NAMES = ["pendulum-gain", "puck", "spaceship-wiring", "spaceship-switch"]


@pytest.mark.parametrize(("index", "gain"), [(14, 1.0), (0, -1.5), (10, 0.6)])
def test_pendulum_matches_gymnasium(index, gain):
    actual = gymnasium.make("adaptbench/PendulumGain-v0", index=index)
    expected = gymnasium.make("Pendulum-v1")
    expected.unwrapped.max_torque *= abs(gain)
    rng, max_speed = np.random.default_rng(0), 0
    for seed in (3, None):
        obs = actual.reset(seed=seed)[0]
        np.testing.assert_allclose(obs, expected.reset(seed=seed)[0], rtol=0, atol=1e-6)
        for step in range(1, 201):
            action = rng.uniform(-1, 3, 1) * np.sign(gain * obs[2])  # adds energy
            obs, reward, *flags, _ = actual.step(action)
            expected_obs, expected_reward, *expected_flags, _ = expected.step(gain * action)
            # Gymnasium's control cost is on the torque, and ours is on the clipped action.
            expected_reward += 0.001 * (gain**2 - 1) * min(action[0] ** 2, 4)
            np.testing.assert_allclose(obs, expected_obs, rtol=0, atol=1e-6)  # float32
            assert reward == pytest.approx(expected_reward, abs=1e-9)
            assert flags == expected_flags == [False, step == 200]
            max_speed = max(max_speed, abs(obs[2]))
    assert max_speed == 8


def test_puck_matches_a_scalar_implementation():
    rng, coasting_step_count = np.random.default_rng(0), 0
    for index, (u, w) in enumerate(build_builtin_family("puck").contexts):
        env = gymnasium.make("adaptbench/Puck-v0", index=index)
        x, y, vx, vy, *target = env.reset(seed=index)[0]
        assert (x, y, vx, vy) == (0, 0, 0, 0)
        assert target == pytest.approx(
            np.random.default_rng(index).uniform([1.3, -0.4], [1.8, 0.4])
        )
        for step in range(1, 61):
            action = rng.uniform(-1.2, 1.6, 2)
            is_coasting = math.hypot(x, y) >= 0.5
            ax, ay = (0 if is_coasting else 16 * max(-1, min(1, value)) for value in action)
            drag, tilt = 1.2 * 2**u, 0.5 * w * math.hypot(vx, vy)
            vx, vy = vx + 0.05 * (ax - drag * vx), vy + 0.05 * (ay - drag * vy + tilt)
            x, y = x + 0.05 * vx, y + 0.05 * vy
            obs, reward, *flags, _ = env.step(action)
            assert np.abs(obs - (x, y, vx, vy, *target)).max() < 1e-9
            assert reward == pytest.approx(math.exp(-3 * math.dist((x, y), target)))
            assert flags == [False, step == 60]
            coasting_step_count += is_coasting
    assert 0 < coasting_step_count < 40 * 60


def assert_spaceship_episode(env, sample_action, get_thrust):
    """`get_thrust` maps (action, step) to (thrust, rotation angle). Returns the episode length."""
    x, y, step, end = 2.5, 0.2, 0, None
    assert env.reset()[0].tolist() == [x, y]
    while not end:
        step, action = step + 1, sample_action(step + 1)
        thrust, angle = get_thrust(action, step)
        x, y, reward, end = step_spaceship(x, y, thrust, step, 0.6, angle)
        obs, *outcome, _ = env.step(action)
        assert np.abs(obs - (x, y)).max() < 1e-9
        assert outcome == [pytest.approx(reward, rel=1e-9, abs=0), bool(end), False]
    return step


@pytest.mark.parametrize(("index", "wiring"), list(enumerate(permutations(range(4))))[::5])
def test_wiring_matches_a_scalar_implementation(index, wiring):
    thrusts = math.sqrt(8) * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    length = assert_spaceship_episode(
        gymnasium.make("adaptbench/SpaceshipWiring-v0", index=index),
        lambda step: wiring.index([0, 1, 0, 1, 2, 3][(step - 1) % 6]),
        lambda action, _: (thrusts[wiring[action]], 0),
    )
    assert length > 6


@pytest.mark.parametrize("action", [-1, 4, 0.5])
def test_wiring_rejects_an_action_outside_its_space(action):
    env = gymnasium.make("adaptbench/SpaceshipWiring-v0").unwrapped
    env.reset()
    with pytest.raises(ValueError, match="integers from 0 to 3"):
        env.step(action)


@pytest.mark.parametrize("index", [0, 40, 79])
def test_switch_changes_the_rotation_after_step_12_of_every_episode(index):
    context = build_builtin_family("spaceship-switch").contexts[index]
    first, second = np.arctan2(context[1::2], context[::2])
    env = gymnasium.make("adaptbench/SpaceshipSwitch-v0", index=index)
    for _ in range(2):
        length = assert_spaceship_episode(
            env,
            lambda _: 3.5 * np.array([math.sin(first), math.cos(first)]),
            lambda action, step: (action, first if step <= 12 else second),
        )
        assert length > 13


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_row_subsets_of_a_pickled_batch_equal_single_simulators(name):
    family, rng = build_builtin_family(name), np.random.default_rng(0)
    indices = [7, 0, 19, 7]
    batch = family.create_simulator(indices)
    batch.rngs = [np.random.default_rng(slot) for slot in range(4)]
    singles = [family.create_simulator([index]) for index in indices]
    for slot, single in enumerate(singles):
        single.rngs = [np.random.default_rng(slot)]
    expected = [single.reset(np.arange(1))[0] for single in singles]
    np.testing.assert_array_equal(batch.reset(np.arange(4)), expected)
    batch.render()
    family.action_space.seed(0)
    for _ in range(25):
        batch, rows = pickle.loads(pickle.dumps(batch)), np.sort(rng.permutation(4)[:3])
        actions = np.array([family.action_space.sample() for _ in rows])
        expected = [singles[row].step(a[None]) for row, a in zip(rows, actions, strict=True)]
        for actual, *values in zip(batch.step(actions, rows), *expected, strict=True):
            np.testing.assert_allclose(actual, np.concatenate(values), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "sizes"),
    list(zip(FAMILY_NAMES, [(15, 4, 5), (30, 8, 10), (18, 4, 6), (72, 18, 8)], strict=True)),
)
def test_splits_are_disjoint_and_fixed(name, sizes):
    family = build_builtin_family(name)
    assert tuple(map(len, (family.train, family.validation, family.test))) == sizes
    assert sorted(family.train + family.test) == list(range(len(family.contexts)))
    assert set(family.validation) < set(family.train)
    with pytest.raises(FamilyError, match="fixed contexts"):
        build_builtin_family(name, FamilyOptions(split="interleaved"))


def test_validation_contexts_lie_among_the_training_contexts():
    pendulum = build_builtin_family("pendulum-gain").for_validation()
    gains = pendulum.contexts[:, 0]
    assert set(np.sign(gains[list(pendulum.test)])) == {-1, 1}
    assert np.abs(gains[list(pendulum.test)]).max() < np.abs(gains[list(pendulum.train)]).max()

    wiring, orders = build_builtin_family("spaceship-wiring"), list(permutations(range(4)))
    train, validation = (
        Counter(pair for index in indices for pair in enumerate(orders[index]))
        for indices in (wiring.for_validation().train, wiring.validation)
    )
    assert set(train) == set(validation) == set(product(range(4), repeat=2))
