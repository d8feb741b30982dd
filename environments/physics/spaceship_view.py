"""Draws Spaceship's room and field."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .path_view import PathView

_ARROW_STYLE: dict[str, Any] = {"color": "0.65", "pivot": "mid", "scale": 3.2, "scale_units": "xy"}
_CHARGE_LABEL_BOX = {"boxstyle": "circle", "facecolor": "white"}
_MARGIN = 0.4


def create_spaceship_view(
    compute_field: Callable[[np.ndarray], np.ndarray],
    charges: dict[complex, float],
    room_size: float,
    start: complex,
    door: complex,
) -> PathView:
    """Create the view of a square room. Positions are complex numbers.

    `compute_field` maps positions to field vectors, and `charges` maps positions to charges.
    """
    view = PathView(complex(room_size, room_size) / 2, room_size + 2 * _MARGIN)
    axes = view.axes
    ticks = np.linspace(0.25, room_size - 0.25, 16)
    grid = (ticks + 1j * ticks[:, None]).ravel()
    force = compute_field(grid)
    arrows = force / (np.abs(force) + 0.15)  # longer where it is stronger, up to a grid cell
    axes.quiver(grid.real, grid.imag, arrows.real, arrows.imag, **_ARROW_STYLE)
    walls = room_size * np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]])
    axes.plot(*walls, color="0.2", linewidth=1)
    add_label = partial(axes.text, ha="center", va="center")
    for point, charge in charges.items():
        add_label(point.real, point.imag, f"{charge:+z.1f}", bbox=_CHARGE_LABEL_BOX)
    for name, point, label_offset in (("start", start, -0.4), ("door", door, 0.2)):
        axes.plot(point.real, point.imag, "s", color="0.2")
        add_label(point.real, point.imag + label_offset, name)
    return view
