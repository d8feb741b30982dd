"""Swimmer-v5, where the hidden angle rotates the pair of motor commands."""

import numpy as np

from ..family import Family, FamilyOptions, create_circle_family
from ..physics.robots.assets import compile_model
from ..physics.robots.swimmer_simulator import HORIZON, Swimmer, create_spaces


def build_family(name: str, options: FamilyOptions) -> Family:
    def build(angles: np.ndarray, horizon: int, threads: int) -> Swimmer:
        models = [compile_model("swimmer.xml", options.physics)] * len(angles)
        return Swimmer(models, horizon, threads, angles)

    return create_circle_family(
        name, options, build, create_spaces(), HORIZON, version="0", physics=options.physics
    )
