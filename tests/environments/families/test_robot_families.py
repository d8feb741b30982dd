"""The families that vary a MuJoCo robot, against Gymnasium on XML text that is edited here."""

import ast
import xml.etree.ElementTree as ET
from importlib.resources import files
from itertools import product

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformAction

from adaptbench.environments import build_builtin_family

ASSETS = {
    "HalfCheetah-v5": "half_cheetah.xml",
    "Hopper-v5": "hopper.xml",
    "Walker2d-v5": "walker2d_v5.xml",
}
pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log to the working directory


def make_builtin_env(name, index, **options):
    return gymnasium.make(f"adaptbench/{name.title().replace('-', '')}-v0", index=index, **options)


def read_contexts(name):
    return [ast.literal_eval(text) for text in build_builtin_family(name).context_texts]


def make_compiled_env(env_id, edit_xml, directory, **kwargs):
    tree = ET.parse(files("gymnasium") / "envs" / "mujoco" / "assets" / ASSETS[env_id])
    edit_xml(tree.getroot())
    tree.write(directory / "model.xml")
    return gymnasium.make(env_id, xml_file=str(directory / "model.xml"), **kwargs)


def assert_same_steps(actual, expected, max_steps=1000, tolerance=1e-9):
    """Compare two episodes, and return how the last one ended: (terminated, truncated)."""
    rng = np.random.default_rng(0)
    for seed in range(2):
        np.testing.assert_array_equal(actual.reset(seed=seed)[0], expected.reset(seed=seed)[0])
        for _ in range(max_steps):
            action = rng.uniform(-1, 1, actual.action_space.shape)
            obs, reward, *done_flags, _ = actual.step(action)
            expected_obs, expected_reward, *expected_flags, _ = expected.step(action)
            assert np.abs(obs - expected_obs).max() < tolerance
            assert abs(reward - expected_reward) < tolerance
            assert done_flags == expected_flags
            if any(done_flags):
                break
    return tuple(done_flags)


@pytest.mark.parametrize(
    ("name", "index", "env_id", "kwargs"),
    [
        (
            "reacher-motors",
            0,
            "Reacher-v5",
            {"reward_control_weight": 0.1, "max_episode_steps": 25},
        ),
        ("cheetah-motors", 0, "HalfCheetah-v5", {"max_episode_steps": 200}),
        ("cheetah-polarity", 0, "HalfCheetah-v5", {"max_episode_steps": 200}),
        ("cheetah-mass", 12, "HalfCheetah-v5", {}),
    ],
)
def test_the_stock_context_matches_gymnasium(name, index, env_id, kwargs):
    actual = make_builtin_env(name, index)
    assert assert_same_steps(actual, gymnasium.make(env_id, **kwargs)) == (False, True)


@pytest.mark.parametrize(
    ("name", "env_id", "kwargs"),
    [
        ("reacher-motors", "Reacher-v5", {"reward_control_weight": 0.1}),
        ("cheetah-motors", "HalfCheetah-v5", {}),
    ],
)
def test_motor_families_rotate_each_pair_of_clipped_actions(name, env_id, kwargs):
    cos, sin = np.cos(np.radians(7 * 18)), np.sin(np.radians(7 * 18))
    family = build_builtin_family(name)
    np.testing.assert_allclose(family.contexts[7], [cos, sin])
    assert (family.test, family.validation) == ((3, 7, 11, 15, 19), (1, 9, 17))

    def rotate(action):
        return ((2 * action).clip(-1, 1).reshape(-1, 2) @ [[cos, sin], [-sin, cos]]).ravel()

    actual = TransformAction(make_builtin_env(name, 7), lambda a: 2 * a, None)
    assert_same_steps(actual, TransformAction(gymnasium.make(env_id, **kwargs), rotate, None), 20)


@pytest.mark.parametrize(
    ("name", "index", "factors"),
    [
        ("cheetah-polarity", 48, [-1, -1, 1, 1, 1, 1]),
        ("cheetah-polarity", 47, [-1] * 6),
        ("cheetah-crippled", 1, [1, 0, 1, 1, 1, 1]),
        ("cheetah-crippled", 5, [1, 1, 1, 1, 1, 0]),
    ],
)
def test_actuator_families_match_compiled_gears(name, index, factors, tmp_path):
    def edit_xml(root):
        root.find("option").set("integrator", "RK4")
        for motor, factor in zip(root.find("actuator"), factors, strict=True):
            motor.set("gear", str(factor * int(motor.get("gear"))))

    expected = make_compiled_env("HalfCheetah-v5", edit_xml, tmp_path)
    assert_same_steps(make_builtin_env(name, index, physics="rk4"), expected, 50)


def test_cheetah_mass_matches_a_compiled_model(tmp_path):
    def edit_xml(root):
        root.find("compiler").set("settotalmass", str(14 * 1.5))
        for joint in root.iterfind(".//joint[@damping]"):
            joint.set("damping", repr(1.6 * float(joint.get("damping"))))

    expected = make_compiled_env("HalfCheetah-v5", edit_xml, tmp_path)
    assert_same_steps(make_builtin_env("cheetah-mass", 34), expected, 20)


@pytest.mark.parametrize(
    ("name", "env_id", "frame_skip"),
    [("hopper-params", "Hopper-v5", 4), ("walker-params", "Walker2d-v5", 5)],
)
def test_random_parameters_match_a_compiled_model(name, env_id, frame_skip, tmp_path):
    contexts, stock_model = read_contexts(name), gymnasium.make(env_id).unwrapped.model
    factors = dict(contexts[45])

    def edit_xml(root):
        for body in root.iter("body"):
            body.find("geom").set(
                "density", repr(1000 * factors.pop(f"body_mass.{body.get('name')}"))
            )
        for geom in root.find("worldbody").iter("geom"):
            factor = factors.pop(f"geom_friction.{geom.get('name')}")
            friction = factor * stock_model.geom(geom.get("name")).friction
            geom.set("friction", " ".join(map(repr, friction.tolist())))
        for joint in root.find("worldbody").iter("joint"):
            if damping := stock_model.joint(joint.get("name")).damping.item():
                joint.set(
                    "damping", repr(damping * factors.pop(f"joint_damping.{joint.get('name')}"))
                )

    expected = make_compiled_env(env_id, edit_xml, tmp_path, frame_skip=frame_skip)
    assert not factors
    assert assert_same_steps(make_builtin_env(name, 45), expected, tolerance=1e-7) == (True, False)
    for prefix, base in (("body_mass", 1.5), ("geom_friction", 1.5), ("joint_damping", 1.3)):
        values = [value for item in contexts for key, value in item.items() if prefix in key]
        exponents = np.log(values) / np.log(base)
        assert len(set(values)) == len(values)
        quantiles = np.quantile(exponents, [0, 0.25, 0.5, 0.75, 1])
        np.testing.assert_allclose(quantiles, [-3, -1.5, 0, 1.5, 3], atol=0.6)
        assert np.abs(exponents).max() <= 3


def test_cheetah_velocity_rewards_the_distance_to_its_target():
    family = build_builtin_family("cheetah-velocity")
    actual = make_builtin_env("cheetah-velocity", family.test[-1])
    expected = gymnasium.make("HalfCheetah-v5")
    np.testing.assert_array_equal(actual.reset(seed=0)[0], expected.reset(seed=0)[0])
    for action in np.random.default_rng(0).uniform(-1, 1, (50, 6)):
        obs, reward, *_ = actual.step(action)
        expected_obs, *_, info = expected.step(action)
        np.testing.assert_array_equal(obs, expected_obs)
        assert reward == pytest.approx(-abs(info["x_velocity"] - 2.925) - 0.05 * action @ action)
    assert family.reward_only


def test_every_polarity_split_has_each_motor_in_both_signs_equally_often():
    family = build_builtin_family("cheetah-polarity")
    assert set(map(tuple, family.contexts)) == set(product((-1, 1), repeat=6))
    for indices, size in ((family.train, 48), (family.test, 16), (family.validation, 12)):
        assert len(indices) == size
        assert not family.contexts[list(indices)].sum(axis=0).any()


def test_cheetah_mass_has_the_contexts_of_cadm():
    pairs = [(context["mass"], context["damping"]) for context in read_contexts("cheetah-mass")]
    assert pairs[:25] == list(product((0.75, 0.85, 1, 1.15, 1.25), repeat=2))
    groups = (0.2, 0.3), (0.4, 0.5), (1.5, 1.6), (1.7, 1.8)
    assert pairs[25:] == [pair for group in groups for pair in product(group, repeat=2)]
