"""Rendering of stored agents."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from adaptbench.benchmark import AdaptbenchError, Agent, load_agent, run
from adaptbench.benchmark.agents.render import render_agent
from adaptbench.environments import FamilyError
from adaptbench.environments.physics.opengl import require_opengl
from adaptbench.environments.physics.robots.locomotion import Locomotion

PLUGIN = """
import numpy as np
from adaptbench.methods.references import UntrainedAgent, Untrained

class UpwardAgent(UntrainedAgent):
    def act(self, obs):
        return np.tile(np.resize([0.0, 3.0], self.space.shape), (len(obs), 1))

class Up(Untrained):
    name, agent_class = "up", UpwardAgent
"""
FIRST_EPISODE_COLOR = (0xD5, 0x5E, 0x00)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("render")
    (directory / "up.py").write_text(PLUGIN)
    result = run(
        Path(__file__).parents[3] / "examples" / "hopper.toml",
        methods=[directory / "up.py"],
        families=["spaceship", "ant-legs", "hopper-wind"],
        seeds=1,
        trials=1,
        max_steps=10,
        out=directory / "run",
        report=False,
    )
    assert not result.failed
    return result.out


def read_frames(file):
    with Image.open(file) as image:
        return [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(image)]


def find_trajectory_end(frame):
    """The top of the first episode's path, in the room's coordinates."""
    rows, columns = (np.abs(frame - FIRST_EPISODE_COLOR).max(axis=2) < 25).nonzero()
    x, y = columns[rows == rows.min()].mean(), len(frame) - rows.min()
    return np.array([x, y]) / len(frame) * 5.8 - 0.4


@pytest.mark.parametrize(("env", "drift"), [(0, 1), (10, -1)])
def test_the_spaceship_trajectory_matches_the_dynamics(
    run_directory, env, drift, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    file = render_agent(run_directory, "up", "spaceship", env=env)
    assert file == Path(f"up-spaceship-{env}.gif")
    frames = read_frames(file)
    position = np.array([2.5, 0.2])
    for frame in frames:
        np.testing.assert_allclose(
            find_trajectory_end(frame), position + np.array([0, 0.05]), atol=0.06
        )
        field = drift * 1.5 * position / (np.linalg.norm(position) ** 3 + 0.1)
        position = position + 0.045 * ((0, 3) + 5 * field)
    assert len(frames) == 11
    png_file = render_agent(run_directory, "up", "spaceship", env=env, out="png_file.png")
    np.testing.assert_array_equal(read_frames(png_file), frames[-1:])


def test_every_requested_episode_is_rendered(run_directory, tmp_path):
    file = render_agent(run_directory, "up", "spaceship", episodes=2, out=tmp_path / "a.gif")
    assert len(read_frames(file)) == 22


def test_the_rendered_trial_is_the_first_scored_trial(run_directory, tmp_path, monkeypatch):
    rewards = []
    monkeypatch.setattr(Locomotion, "render", lambda self: np.zeros((2, 2, 3), np.uint8))
    scores = load_agent(run_directory, "up", "ant-legs").score()
    (expected,) = (score.returns for score in scores if score.env == 17)
    monkeypatch.setattr(Agent, "observe", lambda self, step: rewards.append(step.reward.item()))
    render_agent(run_directory, "up", "ant-legs", env=17, episodes=3, out=tmp_path / "a.gif")
    assert np.reshape(rewards, (3, 10)).cumsum(axis=1)[:, -1].tolist() == expected


@pytest.mark.parametrize("family", ["ant-legs", "hopper-wind"])
def test_a_mujoco_robot_is_rendered_without_a_display(run_directory, family, tmp_path):
    try:
        require_opengl()
    except FamilyError as error:
        pytest.skip(str(error))
    first, *_, last = read_frames(
        render_agent(run_directory, "up", family, out=tmp_path / "robot.gif")
    )
    # The robot is the only brown object.
    masks = [frame[..., 0] > frame[..., 1] + 20 for frame in (first, last)]
    assert min(mask.mean() for mask in masks) > 0.01
    assert (masks[0] != masks[1]).sum() > 100


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have OpenGL")
def test_missing_opengl_is_a_clear_error(run_directory, tmp_path):
    # With glfw and no display, no OpenGL context can be made.
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    command = [
        Path(sys.executable).with_name("adaptbench"),
        "render",
        run_directory,
        "up",
        "ant-legs",
    ]
    process = subprocess.run(
        command,
        env=environment | {"MUJOCO_GL": "glfw"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 2
    assert "Install EGL or OSMesa" in process.stderr
    assert "Traceback" not in process.stderr
    assert not list(tmp_path.glob("*.gif"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": 20}, "not 20"),
        ({"episodes": 0}, "episodes 1 to 3"),
        ({"seed": 4}, "not 4"),
        ({"out": "video.mp4"}, "must end in .gif or .png"),
    ],
)
def test_invalid_options_are_named(run_directory, options, message):
    with pytest.raises(AdaptbenchError, match=message):
        render_agent(run_directory, "up", "spaceship", **options)
