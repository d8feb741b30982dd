"""Finds the compiled MuJoCo models of an environment, and computes their checksum."""

import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
lazy import mujoco

_MAX_ATTRIBUTE_DEPTH = 4
_MANTISSA_BITS = 26
_ZERO_TOLERANCE = 1e-13

_INPUT_ARRAYS = re.compile(
    r"(actuator|body|cam|dof|eq|exclude|flex|geom|jnt|key|numeric|pair|sensor|site|tendon|tuple"
    r"|wrap)_.*|hfield_(data|size|nrow|ncol)|mesh_(vert|face)|plugin_attr|qpos0|qpos_spring"
)
# Addresses, bounding volumes and other values that the compiler derives from the inputs.
_DERIVED_ARRAYS = re.compile(
    r".*(adr|num|aabb|rbound|sameframe|simple|subtreemass|treeid|weldid|rootid|dof_length"
    r"|(weight|acc|length|_M|_mat|_pos|_poscom)0)"
)


def find_models(owner: object, depth: int = _MAX_ATTRIBUTE_DEPTH) -> list[mujoco.MjModel]:
    """Return the distinct models among the attributes of `owner`, searching `depth` levels."""
    if "mujoco" not in sys.modules:
        return []
    objects = {id(owner): owner}
    for _ in range(depth):
        objects = {
            id(value): value
            for parent in objects.values()
            if not isinstance(parent, type | ModuleType)
            for value in getattr(parent, "__dict__", {}).values()
        }
        if models := [value for value in objects.values() if isinstance(value, mujoco.MjModel)]:
            return models
    return []


def find_tracking_camera(model: mujoco.MjModel) -> int:
    """Return the id of the camera that follows the robot, or -1 (the free camera) if none does."""
    return int(mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, "track"))


def compute_model_checksum(model: mujoco.MjModel) -> str:
    """Hash the parameters of `model`, without file paths, textures or derived values."""
    checksum = hashlib.sha256(model.names)
    for name, values in _iterate_parameters(model):
        checksum.update(f"{name}{values.shape}".encode())
        checksum.update(_round_floats(values).tobytes())
    return checksum.hexdigest()


def _iterate_parameters(model: mujoco.MjModel) -> Iterator[tuple[str, np.ndarray]]:
    """Skip unset parameters, so that one added by a MuJoCo release changes no checksum."""
    defaults: Any = mujoco.MjOption()
    for name in dir(defaults):
        if not name.startswith("_"):
            values = np.asarray(getattr(model.opt, name))
            if (values != getattr(defaults, name)).any():
                yield name, values
    for name in _list_input_arrays():
        values = getattr(model, name)
        if values.size and values.any() and (values.dtype.kind == "f" or (values != -1).any()):
            yield name, values


@cache
def _list_input_arrays() -> list[str]:
    return [
        name
        for name in dir(mujoco.MjModel)
        if _INPUT_ARRAYS.fullmatch(name)
        and not _DERIVED_ARRAYS.fullmatch(name)
        and isinstance(getattr(mujoco.MjModel, name), property)
    ]


def _round_floats(values: np.ndarray) -> np.ndarray:
    """Round to about 8 significant digits, because the last bits differ between machines."""
    mantissa, exponent = np.frexp(np.where(abs(values) < _ZERO_TOLERANCE, 0, values).astype(float))
    return np.asarray(np.ldexp(np.rint(mantissa * 2**_MANTISSA_BITS), exponent), "<f8")
