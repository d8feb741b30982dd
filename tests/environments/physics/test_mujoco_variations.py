"""A varied model against one compiled from XML text with the same values."""

import math
import xml.etree.ElementTree as ET
from importlib.resources import files

import gymnasium
import numpy as np
import pytest
from pydantic import ValidationError

from adaptbench.environments import DivergenceError, FamilyError, MujocoVariation, validate_family

ASSETS = {"HalfCheetah-v5": "half_cheetah.xml", "Hopper-v5": "hopper.xml", "Ant-v5": "ant.xml"}
DEFAULT_GEOM = {"density": "1000", "friction": "1 0.005 0.0001"}
CONTEXTS = [
    {"mass": 1.5},
    {"friction": 0.5},
    {"damping": 2.0},
    {"gravity": 0.5},
    {"motor_strength": 0.75},
    {"wind": 8.0},
    {"mass": 0.5, "friction": 2.0, "damping": 0.5, "wind": 3.0, "wind_angle": 150.0},
]


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log to the working directory


def make_compiled_env(env_id, context, path):
    root = ET.parse(files("gymnasium") / "envs" / "mujoco" / "assets" / ASSETS[env_id]).getroot()
    option = root.find("option")
    for element, default in [
        (root.find("default/geom"), DEFAULT_GEOM),
        (option, {"gravity": "0 0 -9.81"}),
    ]:
        element.attrib = default | element.attrib
    for name, tag, attribute in [
        ("mass", "geom", "density"),
        ("mass", "compiler", "settotalmass"),
        ("friction", "geom", "friction"),
        ("damping", "joint", "damping"),
        ("gravity", "option", "gravity"),
        ("motor_strength", "motor", "gear"),
    ]:
        for element in root.iterfind(f".//{tag}[@{attribute}]"):
            values = [float(value) for value in element.get(attribute).split()]
            element.set(attribute, " ".join(repr(v * context.get(name, 1)) for v in values))
    if "wind" in context:
        speed, angle = context["wind"], math.radians(context.get("wind_angle", 0))
        option.set("wind", f"{speed * math.cos(angle)!r} {speed * math.sin(angle)!r} 0")
        option.set("density", "1.2")
    ET.ElementTree(root).write(path)
    return gymnasium.make(env_id, xml_file=str(path))


def build_family(env="Hopper-v5", **table):
    return MujocoVariation.model_validate({"env": env, **table}).create_gym_family("varied").build()


@pytest.mark.parametrize("context", CONTEXTS, ids=lambda context: "+".join(context))
@pytest.mark.parametrize("env_id", ASSETS)
def test_a_variation_matches_a_model_compiled_with_its_values(env_id, context, tmp_path):
    family = build_family(env_id, train={}, test=context)
    simulator, slot = family.create_simulator(family.test), np.array([0])
    compiled, default = (
        make_compiled_env(env_id, context, tmp_path / "model.xml"),
        gymnasium.make(env_id),
    )
    for episode in range(2):
        simulator.rngs[0] = np.random.default_rng(episode)
        seed = int(np.random.default_rng(episode).integers(2**31))
        np.testing.assert_array_equal(simulator.reset(slot)[0], compiled.reset(seed=seed)[0])
        default.reset(seed=seed)
        compiled.action_space.seed(episode)
        for _ in range(20):
            action = compiled.action_space.sample()
            obs, reward, terminated, _ = simulator.step(action[None])
            expected = compiled.step(action)
            np.testing.assert_allclose(obs[0], expected[0], rtol=0, atol=1e-8)
            assert (reward[0], terminated[0]) == (pytest.approx(expected[1], abs=1e-8), expected[2])
            default_obs = default.step(action)[0]
        assert np.abs(obs[0] - default_obs).max() > 1e-4


def test_ranges_and_lists_make_a_grid_and_other_parameters_keep_defaults():
    variation = MujocoVariation(
        env="Hopper-v5",
        train={"mass": {"low": 0.1, "high": 0.3, "n": 3}, "friction": [1, 2]},
        test={"wind": 4},
    )
    declared = MujocoVariation.model_validate_json(variation.model_dump_json()).create_gym_family(
        "grid"
    )
    assert declared.train == [
        {"mass": mass, "friction": friction, "wind": 0}
        for mass in (0.1, 0.2, 0.3)
        for friction in (1, 2)
    ]
    assert declared.test == [{"mass": 1, "friction": 1, "wind": 4}]


def test_fixed_settings_reach_the_env_and_the_version():
    grids = {"train": {"mass": [1, 2]}, "test": {"mass": 3}}
    settings = {
        "horizon": 2000,
        "integrator": "euler",
        "viscosity": 0.1,
        "kwargs": {"exclude_current_positions_from_observation": False},
    }
    env = (
        MujocoVariation(env="Hopper-v5", **grids, **settings)
        .create_gym_family("x")
        .make({"mass": 1})
    )
    option = env.unwrapped.model.opt
    assert (option.integrator, option.viscosity, env.observation_space.shape) == (0, 0.1, (12,))
    families = [
        build_family(**grids),
        *(build_family(**grids, **{k: v}) for k, v in settings.items()),
    ]
    families.append(build_family(train={"mass": [2, 4]}, test={"mass": 6}))
    assert [family.horizon for family in families[:2]] == [1000, 2000]
    assert len({family.version for family in families}) == len(families)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"env": "CartPole-v1"}, "not a MuJoCo environment"),
        ({"env": "Hoper-v5"}, "Hopper"),
        ({"kwargs": {"color": 1}}, "color"),
        ({"train": {}, "test": {}}, "varies none of"),
        ({"test": {"mass": 0}}, "mass is a factor"),
        ({"test": {"gravity": -9.81}}, "gravity is a factor"),
        ({"test": {"gravity": 9.81}}, "not m/s²"),
        ({"test": {k: {"low": 1, "high": 2, "n": 999} for k in ("mass", "wind")}}, "998,001"),
        ({"test": {"mass": {"low": 0.8, "high": 1.4, "n": 4}}}, "train and test overlap"),
        (
            {"env": "Swimmer-v5", "train": {"mass": [1, 2], "friction": [1, 2]}},
            "friction has no effect",
        ),
        ({"train": {"wind_angle": 0}, "test": {"wind_angle": 90}}, "context has no effect"),
    ],
)
def test_errors_name_the_cause(table, message):
    with pytest.raises(FamilyError, match=message):
        validate_family(build_family(**{"train": {"mass": [1, 2]}, "test": {"mass": 3}} | table))


@pytest.mark.parametrize(
    "grid", [{"mas": 1}, {"mass": []}, {"mass": True}, {"mass": math.nan}, {"mass": {"n": 3}}]
)
def test_a_malformed_grid_is_rejected(grid):
    with pytest.raises(ValidationError, match="mas"):
        MujocoVariation(env="Hopper-v5", train=grid, test={})


def test_making_envs_prints_nothing_and_leaves_no_file(tmp_path, capfd):
    build_family("HalfCheetah-v5", train={}, test={"mass": 2}).create_simulator([0, 1])
    assert (*capfd.readouterr(), *tmp_path.iterdir()) == ("", "")


def test_divergence_in_a_gymnasium_env_is_an_error():
    simulator = build_family(train={}, test={"motor_strength": 1e15}).create_simulator([0, 1])
    simulator.reset(np.arange(2))
    with pytest.raises(DivergenceError, match="MuJoCo"):
        simulator.step(np.ones((2, 3)))
