"""Swimmer-v5, where the hidden angle is the direction of a current."""

import numpy as np

from ..family import Family, FamilyOptions, create_circle_family
from ..physics.robots.assets import compile_model
from ..physics.robots.swimmer_simulator import HORIZON, Swimmer, create_spaces

CURRENT = 0.1


def build_family(name: str, options: FamilyOptions) -> Family:
    def build(angles: np.ndarray, horizon: int, threads: int) -> Swimmer:
        models = [compile_model("swimmer.xml", options.physics, CURRENT, angle) for angle in angles]
        return Swimmer(models, horizon, threads)

    return create_circle_family(
        name, options, build, create_spaces(), HORIZON, version="0", physics=options.physics
    )
