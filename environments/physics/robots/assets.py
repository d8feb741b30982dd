"""Loads and compiles Gymnasium's XML models."""

from functools import cache
from importlib.resources import files

import mujoco
import numpy as np

from ...family import Physics

INTEGRATORS = {"euler": mujoco.mjtIntegrator.mjINT_EULER, "rk4": mujoco.mjtIntegrator.mjINT_RK4}


def load_spec(asset: str, physics: Physics) -> mujoco.MjSpec:
    """Load Gymnasium's XML model `asset` as an editable spec, with the integrator `physics`."""
    spec = mujoco.MjSpec.from_file(str(files("gymnasium") / "envs" / "mujoco" / "assets" / asset))
    spec.option.integrator = INTEGRATORS[physics]
    return spec


@cache
def compile_model(
    asset: str, physics: Physics, wind: float = 0, angle: float = 0, viscosity: float | None = None
) -> mujoco.MjModel:
    """Compile `asset` with a horizontal `wind` in m/s, whose direction is `angle` in radians.

    The result is cached, so the caller must not modify it. `viscosity` defaults to the model's.
    """
    spec = load_spec(asset, physics)
    spec.option.wind = wind * np.array([np.cos(angle), np.sin(angle), 0])
    if viscosity is not None:
        spec.option.viscosity = viscosity
    return spec.compile()
