"""Finds the batched simulator that reproduces one of Gymnasium's MuJoCo environments."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import gymnasium
import mujoco
from gymnasium.envs.mujoco.ant_v5 import AntEnv
from gymnasium.envs.mujoco.half_cheetah_v5 import HalfCheetahEnv
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from gymnasium.envs.mujoco.reacher_v5 import ReacherEnv
from gymnasium.envs.mujoco.swimmer_v5 import SwimmerEnv
from gymnasium.envs.mujoco.walker2d_v5 import Walker2dEnv

from .ant_simulator import ANT_CONFIG
from .locomotion import Locomotion, LocomotionConfig
from .reacher_simulator import Reacher, ReacherConfig
from .robot_simulator import RobotSimulator
from .swimmer_simulator import SWIMMER_CONFIG

RobotFactory = Callable[[Sequence[mujoco.MjModel], int, int], RobotSimulator]
"""Maps (one model per slot, horizon, threads) to a simulator."""

_BIPED_CONFIG = LocomotionConfig(position_size=1, max_observed_velocity=10, ctrl_cost_weight=1e-3)
_CHEETAH_CONFIG = LocomotionConfig(
    position_size=1, has_gaussian_velocity=True, ctrl_cost_weight=0.1
)
# The environment's constructor arguments replace the fields of the same name.
_ROBOTS: dict[type, tuple[Callable[..., RobotSimulator], Any]] = {
    AntEnv: (Locomotion, ANT_CONFIG),
    HalfCheetahEnv: (Locomotion, _CHEETAH_CONFIG),
    HopperEnv: (Locomotion, _BIPED_CONFIG),
    ReacherEnv: (Reacher, ReacherConfig()),
    SwimmerEnv: (Locomotion, SWIMMER_CONFIG),
    Walker2dEnv: (Locomotion, _BIPED_CONFIG),
}
_CONTACT_FORCE_ARGUMENTS = {"include_cfrc_ext_in_observation", "contact_cost_weight"}


def get_constructor_arguments(env: gymnasium.Env[Any, Any]) -> dict[str, Any]:
    """Return the arguments with which `gymnasium.make` constructed `env`, defaults included."""
    base_env = env.unwrapped
    assert base_env.spec is not None
    parameters = inspect.signature(type(base_env)).parameters.values()
    defaults = {item.name: item.default for item in parameters if item.default is not item.empty}
    return defaults | base_env.spec.kwargs


def find_robot_factory(env: gymnasium.Env[Any, Any]) -> RobotFactory | None:
    """Return the factory of the simulator that equals the unwrapped `env`, or None if none does."""
    base_env = env.unwrapped
    if type(base_env) not in _ROBOTS:
        return None
    assert base_env.spec is not None
    simulator_class, config = _ROBOTS[type(base_env)]
    arguments = get_constructor_arguments(env)
    names = {field.name for field in fields(config)}
    # Other arguments configure Gymnasium's renderer. A batch computes no contact forces.
    has_other_arguments = base_env.spec.kwargs.keys() - {
        "xml_file",
        *names,
        *_CONTACT_FORCE_ARGUMENTS,
    }
    if has_other_arguments or any(map(arguments.get, _CONTACT_FORCE_ARGUMENTS)):
        return None
    overrides = {name: arguments[name] for name in names & arguments.keys()}
    return partial(simulator_class, config=replace(config, **overrides))
