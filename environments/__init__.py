"""Families of environments with hidden dynamics."""

from .adapters.gym_env import register_envs
from .adapters.gym_family import GymFamily
from .adapters.validation import validate_family
from .adapters.variation_family import MujocoVariation
from .adapters.vector import SimulatorVectorEnv
from .family import Family, FamilyError, FamilyOptions, Physics, Split
from .physics.mujoco_warnings import filter_mujoco_warnings
from .physics.variations.grids import Grid, Range, Switch
from .registry import BUILTIN_FAMILIES, build_builtin_family, get_family_module
from .simulator import ALL_ROWS, DivergenceError, Rows, Simulator, Transition

__all__ = [
    "ALL_ROWS",
    "BUILTIN_FAMILIES",
    "DivergenceError",
    "Family",
    "FamilyError",
    "FamilyOptions",
    "Grid",
    "GymFamily",
    "MujocoVariation",
    "Physics",
    "Range",
    "Rows",
    "Simulator",
    "SimulatorVectorEnv",
    "Split",
    "Switch",
    "Transition",
    "build_builtin_family",
    "filter_mujoco_warnings",
    "get_family_module",
    "validate_family",
]

register_envs()
