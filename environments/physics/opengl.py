"""Configures MuJoCo for headless rendering."""

import os
import sys
from contextlib import suppress
from ctypes.util import find_library
from functools import cache
from importlib import import_module

lazy import mujoco

from ..family import FamilyError

_INSTALL_HINT = (
    "Install EGL or OSMesa (on Debian, libegl1 with libgl1-mesa-dri, or libosmesa6), "
    "and choose one with MUJOCO_GL=egl or MUJOCO_GL=osmesa"
)


@cache
def require_opengl() -> None:
    """On Linux, choose a headless `MUJOCO_GL` if none is set, and raise unless it works."""
    if sys.platform != "linux":
        return
    # torch's optimizers import Triton, whose LLVM crashes the process if Mesa's was loaded first.
    with suppress(ImportError):
        import_module("triton")
    backend = os.environ.get("MUJOCO_GL") or ("egl" if find_library("EGL") else "osmesa")
    try:
        context = import_module(f"mujoco.{backend}").GLContext(16, 16)
        context.make_current()
        mujoco.MjrContext(mujoco.MjSpec().compile(), mujoco.mjtFontScale.mjFONTSCALE_50).free()
        context.free()
    except Exception as error:
        raise FamilyError(
            f"MuJoCo cannot draw with {backend} ({error}). {_INSTALL_HINT}"
        ) from error
    os.environ["MUJOCO_GL"] = backend
