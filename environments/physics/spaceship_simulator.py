"""A point that steers through the field of two charges to a door.

Positions, charges and thrust are complex numbers, which halves the NumPy calls in a step.
"""

from functools import partial

import numpy as np
from gymnasium.spaces import Box

from ..simulator import Rows, Transition, rotate_actions
from .planar_simulator import PlanarSimulator
lazy from .path_view import PathView
lazy from .spaceship_view import create_spaceship_view

ROOM_SIZE = 5.0
START = 2.5 + 0.2j
DOOR = 2.5 + 5j
CHARGE_POSITIONS = np.array([[0j], [5j]])
CHARGE = 1.5
CHARGE_RADIUS = 0.2
FIELD_GAIN = 5.0
FIXED_FIELD_ANGLE = 0.6
MAX_THRUST = 3.0
DT = 0.045
HORIZON = 50


class Spaceship(PlanarSimulator):
    """Slot i has charges set by `field_angles[i]`, and thrust rotated by `thrust_angles[i]`."""

    def __init__(
        self, field_angles: np.ndarray, horizon: int, thrust_angles: np.ndarray | None = None
    ) -> None:
        super().__init__(len(field_angles), horizon)
        self._charges = CHARGE * np.stack([np.cos(field_angles), np.sin(field_angles)])
        self._rotations = None if thrust_angles is None else np.exp(1j * thrust_angles)
        self._position = np.full(len(field_angles), START)

    def _create_view(self, slot: int) -> PathView:
        compute_field = partial(self._compute_field, rows=slice(slot, slot + 1))
        charges = dict(zip(CHARGE_POSITIONS[:, 0], self._charges[:, slot], strict=True))
        return create_spaceship_view(compute_field, charges, ROOM_SIZE, START, DOOR)

    def _get_rendered_points(self, slot: int) -> tuple[complex, None]:
        return self._position[slot], None

    def _compute_field(self, position: np.ndarray, rows: Rows) -> np.ndarray:
        """Return the field of each row's charges at its complex `position`."""
        offset = position - CHARGE_POSITIONS
        distance = np.abs(offset)
        fields = offset * (self._charges[:, rows] / (distance * distance * distance + 0.1))
        return fields[0] + fields[1]

    def _reset(self, slots: np.ndarray) -> np.ndarray:
        self._position[slots] = START
        return self._position[slots].view(np.float64).reshape(-1, 2)

    def _compute_thrust(self, actions: np.ndarray, rows: Rows) -> np.ndarray:
        """Return the complex thrust of each row, shape (row_count,)."""
        thrust = np.ascontiguousarray(actions, np.float64).clip(-MAX_THRUST, MAX_THRUST)
        if self._rotations is not None:
            thrust = rotate_actions(thrust, self._rotations[rows])
        return thrust.view(np.complex128)[:, 0]

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        position = self._position[rows]
        thrust = self._compute_thrust(actions, rows)
        velocity = thrust + FIELD_GAIN * self._compute_field(position, rows)
        position = position + velocity * DT
        self._position[rows] = position

        obs = position.view(np.float64).reshape(-1, 2)
        outside = (obs < 0) | (obs > ROOM_SIZE)
        crashed = np.abs(position - CHARGE_POSITIONS) < CHARGE_RADIUS
        done = outside[:, 0] | outside[:, 1] | crashed[0] | crashed[1]
        done |= self.elapsed[rows] >= HORIZON
        return obs, done * np.exp(-3 * np.abs(position - DOOR)), done, np.zeros(len(done), bool)


def create_spaces() -> tuple[Box, Box]:
    """Return the observation space and the action space."""
    # The last step of an episode can end outside the room, by less than 2.
    observation_space = Box(-2.0, ROOM_SIZE + 2.0, (2,), np.float64)
    return observation_space, Box(-MAX_THRUST, MAX_THRUST, (2,), np.float32)
