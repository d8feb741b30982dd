"""Spaceship, where the hidden angle sets the two charges."""

import numpy as np

from ..family import Family, FamilyOptions, create_circle_family
from ..physics.spaceship_simulator import HORIZON, Spaceship, create_spaces


def build_family(name: str, options: FamilyOptions) -> Family:
    def build(angles: np.ndarray, horizon: int, _threads: int) -> Spaceship:
        return Spaceship(angles, horizon)

    return create_circle_family(name, options, build, create_spaces(), HORIZON, version="0")
