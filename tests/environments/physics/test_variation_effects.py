"""Actuator changes, switches and targets, on batched robots and on Gymnasium's own code."""

import pickle

import gymnasium
import mujoco
import numpy as np
import pytest

from adaptbench.environments import GymFamily, MujocoVariation
from adaptbench.environments.adapters.gym_simulator import GymSimulator

NO_CONTACT_FORCES = {"include_cfrc_ext_in_observation": False, "contact_cost_weight": 0}
RENDERER_KWARGS = {"width": 64}  # only Gymnasium's own code implements this argument
parametrize_paths = pytest.mark.parametrize("kwargs", [{}, RENDERER_KWARGS], ids=["batched", "gym"])
pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log to the working directory


def build_family(env, **table):
    return MujocoVariation(env=env, **table).create_gym_family("varied").build()


def record_steps(family, indices, step_count=60):
    """Step alternating subsets of the slots with actions beyond their bounds, and copy midway."""
    simulator, rng = family.create_simulator(indices), np.random.default_rng(0)
    slots = np.arange(len(indices))
    simulator.rngs = rng.spawn(len(slots))
    records = [simulator.reset(slots)]
    for step in range(step_count):
        if step == 7:
            simulator = pickle.loads(pickle.dumps(simulator))
        rows = slots if step % 3 else slots[1:]
        actions = rng.uniform(-1.2, 1.2, (len(rows), *family.action_space.shape))
        result = simulator.step(actions) if step % 3 else simulator.step(actions, rows)
        records.append(np.column_stack(result))
        if (is_done := result[2] | result[3]).any():
            records.append(simulator.reset(rows[is_done]))
    return isinstance(simulator, GymSimulator), np.concatenate(records, axis=None)


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("HalfCheetah-v5", {}),
        ("HalfCheetah-v5", {"exclude_current_positions_from_observation": False, "frame_skip": 2}),
        ("Hopper-v5", {}),
        ("Hopper-v5", {"terminate_when_unhealthy": False, "healthy_state_range": [-4, 4]}),
        ("Walker2d-v5", {}),
        ("Walker2d-v5", {"healthy_reward": 3, "forward_reward_weight": 2, "reset_noise_scale": 0}),
        ("Reacher-v5", {"reward_dist_weight": 2}),
        ("Swimmer-v5", {}),
        ("Ant-v5", NO_CONTACT_FORCES | {"healthy_z_range": [0.5, 0.9], "main_body": 3}),
    ],
)
def test_a_batched_robot_matches_gymnasium(env_id, kwargs):
    def make_env(gravity):
        env = gymnasium.make(env_id, max_episode_steps=35, **kwargs)
        env.unwrapped.model.opt.gravity[:] *= gravity
        return env

    family = build_family(env_id, kwargs=kwargs, horizon=35, train={}, test={"gravity": 0.5})
    uses_gymnasium, actual = record_steps(family, [0, 1, 0])
    assert not uses_gymnasium
    _, expected = record_steps(GymFamily("stock", make_env, [1], [0.5]).build(), [0, 1, 0])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("env_id", ["Ant-v5", "HalfCheetah-v4", "InvertedPendulum-v5"])
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_other_robots_and_contact_forces_run_on_gymnasium(env_id):
    family = build_family(env_id, train={}, test={"reversed": {"*": True}})
    assert isinstance(family.create_simulator([1]), GymSimulator)


@pytest.mark.parametrize(("env_id", "kwargs"), [("Walker2d-v5", {}), ("Ant-v5", NO_CONTACT_FORCES)])
def test_both_paths_agree_on_every_parameter(env_id, kwargs):
    parts = ("body_mass", "geom_friction", "joint_damping", "actuator_strength")
    grid = {name: {"*": {"low": 0.5, "high": 2}} for name in parts} | {
        name: {"low": 0.5, "high": 2}
        for name in ("mass", "friction", "damping", "gravity", "wind", "target_velocity")
    }
    grid |= {"disabled": {"1": [False, True]}, "reversed": {"*": [False, True]}}
    grid |= {"motor_angle": {"low": 0, "high": 360}, "target_direction": [0, 180]}
    grid |= {"samples": 2, "switch": grid | {"step": {"low": 2, "high": 9}}}
    batched, unbatched = (
        record_steps(
            build_family(env_id, kwargs=item, horizon=15, train=grid, test=grid), [0, 3, 0]
        )
        for item in (kwargs, kwargs | RENDERER_KWARGS)
    )
    assert (batched[0], unbatched[0]) == (False, True)
    np.testing.assert_allclose(batched[1], unbatched[1], rtol=0, atol=1e-9)


def iterate_steps(family, reference, step_count):
    """Yield (step, action, observation, reward) of two episodes, with `reference` reset alike."""
    simulator = family.create_simulator(family.test)
    reference.action_space.seed(0)
    for episode in range(2):
        simulator.rngs[0] = np.random.default_rng(episode)
        simulator.reset(np.array([0]))
        reference.reset(seed=int(np.random.default_rng(episode).integers(2**31)))
        for step in range(1, step_count + 1):
            action = reference.action_space.sample()
            obs, reward, *_ = simulator.step(action[None])
            yield step, action, obs[0], reward[0]


@parametrize_paths
def test_a_switch_acts_after_its_step_and_reset_undoes_it(kwargs):
    switch = {"step": 4, "mass": 2, "motor_angle": 180}
    family = build_family(
        "HalfCheetah-v5", kwargs=kwargs, train={}, test={"gravity": 0.5, "switch": switch}
    )
    reference = gymnasium.make("HalfCheetah-v5")
    model = reference.unwrapped.model
    mass, inertia = model.body_mass.copy(), model.body_inertia.copy()
    model.opt.gravity[2] /= 2
    for step, action, obs, _ in iterate_steps(family, reference, 8):
        factor, sign = (1, 1) if step <= 4 else (2, -1)
        model.body_mass, model.body_inertia = factor * mass, factor * inertia
        mujoco.mj_setConst(model, mujoco.MjData(model))
        np.testing.assert_allclose(obs, reference.step(sign * action)[0], rtol=0, atol=1e-9)


@parametrize_paths
def test_motor_pairs_select_the_rotated_actuators(kwargs):
    table = {"motor_pairs": [["foot_joint", 0]], "train": {}, "test": {"motor_angle": 90}}
    family, reference = (
        build_family("Hopper-v5", kwargs=kwargs, **table),
        gymnasium.make("Hopper-v5"),
    )
    for _, (thigh, leg, foot), obs, reward in iterate_steps(family, reference, 5):
        expected_obs, expected_reward, *_ = reference.step(np.array([foot, leg, -thigh]))
        np.testing.assert_allclose([*obs, reward], [*expected_obs, expected_reward], atol=1e-9)


@parametrize_paths
@pytest.mark.parametrize(
    ("target", "compute_reward"),
    [
        ({"target_direction": 90}, lambda x, y: y),
        ({"target_direction": 180}, lambda x, y: -x),
        ({"target_velocity": 0.2}, lambda x, y: -abs(x - 0.2)),
        ({"target_velocity": 0.2, "target_direction": 270}, lambda x, y: -abs(-y - 0.2)),
    ],
)
def test_a_target_replaces_the_forward_reward(kwargs, target, compute_reward):
    kwargs = kwargs | {"forward_reward_weight": 3}
    family = build_family("Swimmer-v5", kwargs=kwargs, train=target | {"mass": 2}, test=target)
    reference = gymnasium.make("Swimmer-v5")
    for _, action, _, reward in iterate_steps(family, reference, 5):
        info = reference.step(action)[4]
        expected = 3 * compute_reward(info["x_velocity"], info["y_velocity"]) + info["reward_ctrl"]
        assert reward == pytest.approx(float(expected), abs=1e-7)
