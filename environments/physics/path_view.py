"""Draws the paths of a point in the plane over a fixed background."""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_PATH_COLORS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00")


class PathView:
    """Renders a square region with one colored path per episode. Positions are complex numbers.

    Args:
        center: The center of the region.
        size: The side length of the region.
        **link_style: `Line2D` properties of the line to `render_frame`'s `linked_point`.

    Attributes:
        axes: What is drawn here before the first frame becomes the background.
    """

    def __init__(self, center: complex, size: float, **link_style: Any) -> None:
        figure = Figure(figsize=(4.8, 4.8), dpi=100)
        self._canvas = FigureCanvasAgg(figure)
        self.axes = figure.add_axes((0, 0, 1, 1))
        extent = np.array([-size, size]) / 2
        self.axes.set(xlim=center.real + extent, ylim=center.imag + extent)
        self.axes.set_axis_off()
        link_style.setdefault("color", "0.2")
        (self._link,) = self.axes.plot([], [], **link_style)
        self._paths: list[Line2D] = []
        self._elapsed = 0

    def render_frame(
        self, position: complex, elapsed: int, linked_point: complex | None = None
    ) -> np.ndarray:
        """Extend the path to `position`, or start another if `elapsed` has decreased."""
        if not self._paths:
            self._canvas.draw()
            self._background = self._canvas.copy_from_bbox(self.axes.bbox)
        if not self._paths or elapsed < self._elapsed:
            color = _PATH_COLORS[len(self._paths) % len(_PATH_COLORS)]
            self._paths += self.axes.plot([], [], "o-", color=color, linewidth=2, markevery=[-1])
        self._elapsed = elapsed
        x, y = self._paths[-1].get_data()
        self._paths[-1].set_data(np.append(x, position.real), np.append(y, position.imag))
        if linked_point is not None:
            self._link.set_data(
                [linked_point.real, position.real], [linked_point.imag, position.imag]
            )
        self._canvas.restore_region(self._background)
        for line in (self._link, *self._paths):
            self.axes.draw_artist(line)
        return np.array(self._canvas.buffer_rgba())[..., :3]
