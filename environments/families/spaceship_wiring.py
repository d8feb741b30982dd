"""Spaceship in a fixed field, where a hidden permutation maps four actions to four thrusters."""

from itertools import permutations

import numpy as np
from gymnasium.spaces import Discrete

from ..family import Family, FamilyOptions
from ..physics.spaceship_simulator import FIXED_FIELD_ANGLE, HORIZON, Spaceship, create_spaces
from ..simulator import Rows

THRUST = 4.0
THRUSTER_DIRECTIONS = np.exp(1j * np.radians([45, 135, 225, 315]))
PERMUTATIONS = list(permutations(range(4)))
VALIDATION_PERMUTATIONS = [(0, 1, 2, 3), (1, 2, 3, 0), (2, 3, 0, 1), (3, 0, 1, 2)]


class WiredSpaceship(Spaceship):
    """In slot i, action a thrusts along the unit complex number `directions[i, a]`."""

    def __init__(self, directions: np.ndarray, horizon: int) -> None:
        super().__init__(np.full(len(directions), FIXED_FIELD_ANGLE), horizon)
        self._thrusts = THRUST * directions
        self._slots = np.arange(len(directions))

    def _compute_thrust(self, actions: np.ndarray, rows: Rows) -> np.ndarray:
        actions = np.asarray(actions)
        if actions.dtype.kind not in "iu" or ((actions < 0) | (actions > 3)).any():
            raise ValueError(f"actions must be integers from 0 to 3, not {actions}")
        return self._thrusts[self._slots[rows], actions]


def build_family(name: str, options: FamilyOptions) -> Family:
    options.reject_circle_options(name)
    directions = THRUSTER_DIRECTIONS[np.array(PERMUTATIONS)]
    test = range(3, len(PERMUTATIONS), 4)
    return Family(
        name=name,
        version="0",
        contexts=directions.view(np.float64),
        train=tuple(index for index in range(len(PERMUTATIONS)) if index not in test),
        test=tuple(test),
        validation=tuple(map(PERMUTATIONS.index, VALIDATION_PERMUTATIONS)),
        observation_space=create_spaces()[0],
        action_space=Discrete(4),
        horizon=HORIZON,
        build=lambda indices, horizon, _threads: WiredSpaceship(directions[list(indices)], horizon),
        continuous=False,
    )
