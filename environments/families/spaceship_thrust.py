"""Spaceship in a fixed field, where the hidden angle rotates the thrust."""

import numpy as np

from ..family import Family, FamilyOptions, create_circle_family
from ..physics.spaceship_simulator import FIXED_FIELD_ANGLE, HORIZON, Spaceship, create_spaces


def build_family(name: str, options: FamilyOptions) -> Family:
    def build(angles: np.ndarray, horizon: int, _threads: int) -> Spaceship:
        return Spaceship(np.full(len(angles), FIXED_FIELD_ANGLE), horizon, angles)

    return create_circle_family(name, options, build, create_spaces(), HORIZON, version="0")
