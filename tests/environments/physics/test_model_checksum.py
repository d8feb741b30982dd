"""`Family.model_checksum` follows the compiled MuJoCo models, and nothing else."""

from importlib.resources import files

import gymnasium
import numpy as np
import pytest

from adaptbench.environments import GymFamily, MujocoVariation, build_builtin_family

HOPPER_XML = (files("gymnasium") / "envs/mujoco/assets/hopper.xml").read_text()
INCLUDED_XML = """<mujoco>
<asset><mesh name="rock" file="rock.obj"/>
<hfield name="hill" file="hill.bin" size="1 1 1 1"/></asset>
<worldbody><geom type="mesh" mesh="rock" pos="9 0 0"/>
<geom type="hfield" hfield="hill" pos="5 0 0"/>
</worldbody></mujoco>"""
ROCK_OBJ = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
MODEL_FILES = {
    "robot.xml": HOPPER_XML.replace(
        "<worldbody>", '<include file="scene.xml"/><worldbody>'
    ).encode(),
    "scene.xml": INCLUDED_XML.encode(),
    "rock.obj": ROCK_OBJ.encode(),
    "hill.bin": np.int32([2, 2]).tobytes() + np.float32([0, 0.5, 0.25, 1]).tobytes(),
}


def write_model(directory, **replacements):
    directory.mkdir()
    for name, content in (MODEL_FILES | replacements).items():
        (directory / name).write_bytes(content)
    return str(directory / "robot.xml")


def compute_variation_checksum(xml_file):
    variation = MujocoVariation(
        env="Hopper-v5", kwargs={"xml_file": xml_file}, train={"damping": 0}, test={"damping": 2}
    )
    return variation.create_gym_family("hopper").build().model_checksum


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("robot.xml", b'gear="200.0"', b'gear="200.01"'),
        ("robot.xml", b'damping="1"', b'damping="2"'),
        ("robot.xml", b'timestep="0.002"', b'timestep="0.001"'),
        ("scene.xml", b'pos="9 0 0"', b'pos="8 0 0"'),
        ("rock.obj", b"v 0 0 1", b"v 0 0 2"),
        ("hill.bin", np.float32(0.5).tobytes(), np.float32(0.75).tobytes()),
    ],
)
def test_checksum_changes_with_file_content_but_not_with_path(tmp_path, name, old, new):
    original = compute_variation_checksum(write_model(tmp_path / "original"))
    assert compute_variation_checksum(write_model(tmp_path / "copy")) == original
    edited = write_model(tmp_path / "edited", **{name: MODEL_FILES[name].replace(old, new)})
    assert compute_variation_checksum(edited) != original


def test_checksum_covers_every_context_of_the_split_and_makes_no_other(tmp_path):
    paths = [write_model(tmp_path / str(index)) for index in range(3)]
    created_indices = []

    def make_env(index):
        created_indices.append(index)
        return gymnasium.make("Hopper-v5", xml_file=paths[index])

    declared = GymFamily("hopper", make_env, [0, 1], [2])
    validation_checksum = declared.build().for_validation().model_checksum
    assert set(created_indices) == {0, 1}
    test_checksum = declared.build().model_checksum
    paths[2] = str(files("gymnasium") / "envs/mujoco/assets/hopper.xml")
    assert declared.build().model_checksum != test_checksum
    assert declared.build().for_validation().model_checksum == validation_checksum


def test_family_without_a_user_model_has_no_checksum():
    pendulum = GymFamily("pendulum", lambda g: gymnasium.make("Pendulum-v1", g=g), [8], [9])
    assert pendulum.build().model_checksum is None
    assert build_builtin_family("swimmer").model_checksum is None
