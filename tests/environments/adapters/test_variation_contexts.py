"""The contexts that a variation's tables declare, and what validation says of them."""

import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from pydantic import ValidationError

from adaptbench.environments import FamilyError, GymFamily, MujocoVariation, validate_family

EXAMPLES = Path(__file__).parents[3] / "examples"


def declare_family(text, env="Hopper-v5"):
    """Parse TOML `text`, and pass it through JSON as it is passed to a worker."""
    variation = MujocoVariation(env=env, horizon=200, **tomllib.loads(text))
    return MujocoVariation.model_validate_json(variation.model_dump_json()).create_gym_family("x")


def test_a_list_concatenates_grids_and_fills_in_stock_values():
    declared = declare_family("""
        train = [{}, { mass = [2, 3] }, { disabled.leg_joint = true, body_mass.1 = 0.5 }]
        test = { reversed.2 = true }
    """)
    keys = ["body_mass.torso", "disabled.leg_joint", "mass", "reversed.foot_joint"]
    rows = [(1, 0, 1, 0), (1, 0, 2, 0), (1, 0, 3, 0), (0.5, 1, 1, 0), (1, 0, 1, 1)]
    assert declared.train + declared.test == [dict(zip(keys, row, strict=True)) for row in rows]


def test_a_wildcard_varies_each_part_separately_unless_it_is_named():
    declared = declare_family("""
        train.joint_damping = { "*" = [1, 2], leg_joint = 3 }
        test.joint_damping."*" = 4
    """)
    assert [list(context.values()) for context in declared.train + declared.test] == [
        *([thigh, 3, foot] for thigh in (1, 2) for foot in (1, 2)),
        [4, 4, 4],
    ]


def test_samples_follow_their_distribution_and_seed():
    def sample(extra=""):
        grid = "samples = 400, wind = { low = -1, high = 3 }, damping = [1, 2], "
        grid += "mass = { low = 0.01, high = 100, log = true }"
        declared = declare_family(f"train = {{ {grid}{extra} }}\ntest = {{ {grid} }}")
        return [
            np.array([[item["wind"], np.log10(item["mass"]), item["damping"]] for item in split])
            for split in (declared.train, declared.test)
        ]

    train, test = sample()
    quantiles = np.quantile(train[:, :2], [0, 0.25, 0.5, 1], axis=0).T
    np.testing.assert_allclose(quantiles, [[-1, 0, 1, 3], [-2, -1, 0, 2]], atol=0.3)
    assert np.unique(train[:, 2], return_counts=True)[1] == pytest.approx([200, 200], abs=30)
    assert np.abs(np.corrcoef(np.hstack([train, test]).T) - np.eye(6)).max() < 0.2
    np.testing.assert_array_equal(sample(", gravity = [1, 2]")[0], train)
    assert (sample(", seed = 1")[0][:, 0] != train[:, 0]).all()


@pytest.mark.parametrize(
    "validation", ["{ mass = [1, 4] }", "[0, 2]", "[{}, { mass = 4 }]", "[2, { mass = 1 }]"]
)
def test_validation_takes_grids_or_indices(validation):
    text = "train.mass = { low = 1, high = 8, n = 4, log = true }\ntest.gravity = 2\n"
    assert declare_family(f"{text}validation = {validation}").build().validation == (0, 2)


def test_angles_are_encoded_as_cosine_and_sine():
    family = declare_family(
        "train.motor_angle = [0, 90]\ntest.motor_angle = 210", "Reacher-v5"
    ).build()
    np.testing.assert_allclose(family.contexts, [[1, 0], [0, 1], [-(0.75**0.5), -0.5]], atol=1e-12)


def test_a_family_of_disabled_actuators_is_discrete():
    text = "train = [{ disabled.0 = true }, { disabled.1 = true }]\ntest.disabled.2 = true"
    family = declare_family(text).build()
    validate_family(family)
    assert (family.contexts.tolist(), family.continuous) == (
        [[1, -1, 0], [-1, 1, 0], [-1, -1, 1]],
        False,
    )


@pytest.mark.parametrize(
    ("file_name", "name", "version"),
    [
        ("half_cheetah.toml", "half-cheetah-body", "cd97b0fe-9e65e276"),
        ("hopper.toml", "hopper-wind", "4cb96b0d-5e2cc45b"),
    ],
)
def test_the_examples_keep_their_released_versions(file_name, name, version):
    table = tomllib.loads((EXAMPLES / file_name).read_text())["family"][name]
    assert MujocoVariation(**table).create_gym_family(name).build().version == version


def test_a_switch_that_random_actions_never_reach_is_accepted():
    text = "train.switch = { step = [150, 160], mass = [2, 3] }\ntest = {}"
    validate_family(declare_family(text).build())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train.body_mass.trso = 2", r"body_mass .*'trso'.*torso \(1\), thigh"),
        ("train.body_mass.world = 2", "body_mass .*'world'"),
        ("train.joint_damping.rootx = 2", "joint_damping .*'rootx'.*thigh_joint"),
        ("train.disabled.3 = true", r"disabled .*'3'.*foot_joint \(2\)"),
        ("train.disabled = { 0 = true, thigh_joint = false }", "disabled .*name and the index"),
        ("train.body_mass.torso = 0", "body_mass.torso is a factor"),
        ("train.mass = { low = 2, high = 3 }", "mass needs n.*samples"),
        ('train.geom_friction."*" = { low = 2, high = 3, n = 999 }', "limit 1,000"),
        ("train = [{ samples = 600 }, { samples = 600 }]", "1,200"),
        ("train.motor_angle = 90", "odd number.*motor_pairs.*thigh_joint"),
        ("train.motor_angle = 90\nmotor_pairs = [[0, 'thigh_joint']]", "thigh_joint twice"),
        ("train.motor_angle = 360\nmotor_pairs = [[0, 1]]", "train and test overlap"),
        ("train.switch = { step = 0, mass = 2 }", "switch.step .*at least 1"),
        ("train.switch = { step = 200, mass = 2 }", "switch.step .*horizon 200"),
        ("train.switch = { step = 5, gravity = 9.8 }", "switch.gravity .*not m/s²"),
        ("train.switch = { step = [5, 9], mass = 1 }", "a context repeats"),
        ("train.mass = 2\nvalidation = [1]", "validation .*0 to 0, not 1"),
        ("train.mass = 2\nvalidation.gravity = 2", "validation .*not among train"),
        ("train.target_velocity = 2", "target_velocity .*every context"),
        ("train.target_direction = 90", "target_direction must be 0 or 180"),
        ("train.target_direction = 180", "only the rewards differ.*reward_only = true"),
        ("train = { target_direction = 180, mass = [1, 2] }", "target_direction .*reward_only"),
    ],
)
def test_errors_name_the_key_and_the_choices(text, message):
    with pytest.raises(FamilyError, match=f"family x: .*{message}"):
        validate_family(declare_family(f"test = {{}}\n{text}").build())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train = [{}, { mas = 2 }]", "train.1.*'mas'.*mass, friction"),
        ("train.switch = { step = 2, samples = 2 }", "train.switch.*'samples'.*mass"),
        ("train.switch.mass = 2", "train.switch.step.*required"),
        ("train.disabled = ['leg_joint']", "train.disabled.*table from names"),
        ("train.reversed.0 = -1", "train.reversed.0.*boolean"),
        ("train.mass = { low = 0, high = 1, log = true }", "train.mass.*positive"),
        ("train.mass = { low = 1, hi = 2 }", "train.mass.*'hi'.*high"),
        ("train.switch.step = 2", "train.switch.*one of: mass"),
        ("train = { mass = 2, seed = 1 }", "train.*seed .*samples"),
        ("train = []", "train.*at least 1"),
    ],
)
def test_malformed_tables_name_the_key(text, message):
    with pytest.raises(ValidationError, match=f"(?s)1 validation error.*{message}"):
        declare_family(f"test = {{}}\n{text}")


def test_a_target_needs_an_environment_that_reports_its_velocity():
    with pytest.raises(FamilyError, match=r"target_direction needs .*x_velocity.*Reacher"):
        declare_family("train = {}\ntest.target_direction = 90", "Reacher-v5")


def test_one_hot_columns_without_an_effect_are_refused_together():
    text = "train = [{ geom_friction.1 = 2, mass = [1, 2] }]\ntest.geom_friction.2 = 2"
    with pytest.raises(FamilyError, match="geom_friction has no effect"):
        validate_family(declare_family(text, "Swimmer-v5").build())


def test_reward_only_accepts_a_variation_and_keeps_its_version():
    text = "train.target_velocity = [1, 2]\ntest.target_velocity = 3\n"
    family = declare_family(text + "reward_only = true").build()
    validate_family(family)
    assert (family.reward_only, family.version) == (True, declare_family(text).build().version)


def test_reward_only_accepts_a_python_family_only_if_its_rewards_differ():
    def build(transform_reward):
        def make_env(scale):
            env = gymnasium.make("Pendulum-v1", max_episode_steps=20)
            return gymnasium.wrappers.TransformReward(env, lambda r: transform_reward(r, scale))

        return GymFamily("scaled", make_env, [1, 2], [3], reward_only=True).build()

    validate_family(build(lambda reward, scale: scale * reward))
    with pytest.raises(FamilyError, match="no effect on the dynamics or the rewards"):
        validate_family(build(lambda reward, _: reward))
