"""The built-in families against references that share no code with them."""

import math
import xml.etree.ElementTree as ET
from importlib.resources import files
from itertools import combinations_with_replacement

import gymnasium
import numpy as np
import pytest

from adaptbench.environments import DivergenceError, FamilyOptions, build_builtin_family

ANT_KWARGS = {
    "include_cfrc_ext_in_observation": False,
    "contact_cost_weight": 0,
    "max_episode_steps": 256,
}
BODIES = [(0.2, ankles) for ankles in combinations_with_replacement((0.25, 0.4, 0.55), 4)] + [
    (thigh, (ankle,) * 4) for thigh in (0.12, 0.28) for ankle in (0.25, 0.55)
]


def format_numbers(*values):
    return " ".join(repr(float(value)) for value in values)


def make_reference_env(name, index, physics, directory):
    """Gymnasium's own env, on a model compiled from XML text that is edited here."""
    asset = "ant.xml" if name.startswith("ant") else "swimmer.xml"
    tree = ET.parse(files("gymnasium") / "envs" / "mujoco" / "assets" / asset)
    option, angle = tree.find("option"), np.radians(18.0 * index)
    if physics == "euler":
        option.set("integrator", "Euler")
    if name == "swimmer":
        option.set("wind", format_numbers(0.1 * np.cos(angle), 0.1 * np.sin(angle), 0))
    if name == "ant-wind":
        option.set("wind", format_numbers(4 * np.cos(angle), 4 * np.sin(angle), 0))
        option.set("viscosity", "0.05")
    if name == "ant-legs":
        thigh, ankles = BODIES[index]
        for leg, (x, y) in enumerate([(1, 1), (-1, 1), (-1, -1), (1, -1)]):
            upper = tree.find(f".//body[@name='aux_{leg + 1}']")
            upper.find("geom").set("fromto", format_numbers(0, 0, 0, x * thigh, y * thigh, 0))
            upper.find("body").set("pos", format_numbers(x * thigh, y * thigh, 0))
            foot = format_numbers(0, 0, 0, x * ankles[leg], y * ankles[leg], 0)
            upper.find("body/geom").set("fromto", foot)
    tree.write(directory / asset)
    if name.startswith("ant"):
        return gymnasium.make("Ant-v5", xml_file=str(directory / asset), **ANT_KWARGS)
    env = gymnasium.make("Swimmer-v5", xml_file=str(directory / asset), frame_skip=5)
    if name == "swimmer-motors":
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        return gymnasium.wrappers.TransformAction(env, lambda a: rotation @ a.clip(-1, 1), None)
    return env


def assert_same_episode(actual, expected, seed, scale):
    """Returns how the episode ended: (terminated, truncated)."""
    rng = np.random.default_rng(seed)
    assert np.abs(actual.reset(seed=seed)[0] - expected.reset(seed=seed)[0]).max() < 1e-9
    while True:
        action = rng.uniform(-scale, scale, actual.action_space.shape)
        obs, reward, *done_flags, _ = actual.step(action)
        expected_obs, expected_reward, *expected_flags, _ = expected.step(action)
        assert np.abs(obs - expected_obs).max() < 1e-9
        assert abs(reward - expected_reward) < 1e-9
        assert done_flags == expected_flags
        if any(done_flags):
            return tuple(done_flags)


@pytest.mark.parametrize(("physics", "index"), [("rk4", 16), ("euler", 3)])
@pytest.mark.parametrize(
    ("name", "env_id"), [("swimmer", "Swimmer"), ("swimmer-motors", "SwimmerMotors")]
)
def test_swimmers_match_gymnasium(name, env_id, physics, index, tmp_path):
    actual = gymnasium.make(f"adaptbench/{env_id}-v0", index=index, physics=physics)
    expected = make_reference_env(name, index, physics, tmp_path)
    assert assert_same_episode(actual, expected, seed=0, scale=1.3) == (False, True)


@pytest.mark.parametrize(("physics", "index"), [("rk4", 17), ("euler", 7)])
@pytest.mark.parametrize(("name", "env_id"), [("ant-wind", "AntWind"), ("ant-legs", "AntLegs")])
def test_ants_match_gymnasium_through_termination_and_truncation(
    name, env_id, physics, index, tmp_path
):
    actual = gymnasium.make(f"adaptbench/{env_id}-v0", index=index, physics=physics)
    expected = make_reference_env(name, index, physics, tmp_path)
    assert assert_same_episode(actual, expected, seed=0, scale=0.1) == (False, True)
    assert any(assert_same_episode(actual, expected, seed, scale=3)[0] for seed in range(1, 6))


@pytest.mark.parametrize("name", ["swimmer", "ant-wind", "ant-legs"])
def test_every_slot_of_a_batch_matches_gymnasium_for_any_subset_of_rows(name, tmp_path):
    family = build_builtin_family(name, FamilyOptions(physics="euler"))
    rng = np.random.default_rng(0)
    indices = rng.permutation(len(family.contexts))
    references = [make_reference_env(name, index, "euler", tmp_path) for index in indices]
    simulator = family.create_simulator(indices.tolist(), threads=2)
    rows = np.arange(len(indices))
    for step in range(12):
        if step % 6 == 0:
            for row in rows:
                simulator.rngs[row] = np.random.default_rng(step)
            expected = [references[row].reset(seed=step)[0] for row in rows]
            np.testing.assert_allclose(simulator.reset(rows), expected, rtol=0, atol=1e-9)
        (rows,) = (rng.random(len(indices)) < 0.7).nonzero()
        actions = rng.uniform(-1, 1, (len(rows), *family.action_space.shape))
        expected = [references[row].step(a)[:4] for row, a in zip(rows, actions, strict=True)]
        for actual_values, expected_values in zip(
            simulator.step(actions, rows), zip(*expected, strict=True), strict=True
        ):
            np.testing.assert_allclose(actual_values, expected_values, rtol=0, atol=1e-9)


def step_spaceship(x, y, action, steps, field_angle, thrust_angle):
    """The next position, the reward, and why the episode ended, if it did."""
    a, b = (max(-3, min(3, value)) for value in action)
    vx = a * math.cos(thrust_angle) - b * math.sin(thrust_angle)
    vy = a * math.sin(thrust_angle) + b * math.cos(thrust_angle)
    for charge, site in ((1.5 * math.cos(field_angle), 0), (1.5 * math.sin(field_angle), 5)):
        strength = 5 * charge / (math.hypot(x, y - site) ** 3 + 0.1)
        vx, vy = vx + strength * x, vy + strength * (y - site)
    x, y = x + 0.045 * vx, y + 0.045 * vy
    end = None
    if not (0 <= x <= 5 and 0 <= y <= 5):
        end = "left"
    elif min(math.hypot(x, y), math.hypot(x, y - 5)) < 0.2:
        end = "crashed"
    elif steps == 50:
        end = "timed out"
    return x, y, math.exp(-3 * math.hypot(x - 2.5, y - 5)) if end else 0.0, end


@pytest.mark.parametrize("env_id", ["Spaceship", "SpaceshipThrust"])
def test_spaceships_match_a_scalar_implementation(env_id):
    rng, end_reasons = np.random.default_rng(0), set()
    for index in range(20):
        env = gymnasium.make(f"adaptbench/{env_id}-v0", index=index)
        angle = math.radians(18 * index)
        angles = (angle, 0) if env_id == "Spaceship" else (0.6, angle)
        for target in [(2.5, 5.5), (0.05, 0.05), (0.05, 4.95), (2.5, 2.5)]:
            x, y, steps, end = 2.5, 0.2, 0, None
            assert env.reset()[0].tolist() == [x, y]
            while not end:
                steps += 1
                action = 9 * np.subtract(target, (x, y)) + rng.normal(0, 0.5, 2)
                x, y, reward, end = step_spaceship(x, y, action, steps, *angles)
                obs, *outcome, _ = env.step(action)
                assert np.abs(obs - (x, y)).max() < 1e-9
                assert outcome == [pytest.approx(reward, rel=1e-9, abs=0), bool(end), False]
                assert obs in env.observation_space
                x, y = obs.tolist()
            end_reasons.add(end)
    assert end_reasons >= {"left", "timed out"} | ({"crashed"} if env_id == "Spaceship" else set())


def test_divergence_is_an_error_and_not_a_silent_restart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log to the working directory
    simulator = build_builtin_family("swimmer").create_simulator([0, 1])
    simulator.reset(np.arange(2))
    simulator.batch.bind("qvel")[1] = 1e12
    with pytest.raises(DivergenceError, match="diverged"):
        simulator.step(np.zeros((2, 2)))
