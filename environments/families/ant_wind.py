"""Ant-v5, where the hidden angle is the direction of the wind."""

from functools import partial

import numpy as np

from ..family import Family, FamilyOptions, create_circle_family
from ..physics.robots.ant_simulator import HORIZON, Ant, create_spaces
from ..physics.robots.assets import compile_model

WIND = 4.0
VISCOSITY = 0.05


def build_family(name: str, options: FamilyOptions) -> Family:
    compile_ant = partial(compile_model, "ant.xml", options.physics)

    def build(angles: np.ndarray, horizon: int, threads: int) -> Ant:
        return Ant([compile_ant(WIND, angle, VISCOSITY) for angle in angles], horizon, threads)

    return create_circle_family(
        name, options, build, create_spaces(), HORIZON, version="0", physics=options.physics
    )
