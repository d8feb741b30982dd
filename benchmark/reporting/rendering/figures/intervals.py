"""Plots of estimates with intervals: rliable's interval plots, and returns by environment."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from ....core.errors import create_unknown_name_error
from ....core.text_format import format_list
from ...analysis.comparison import Comparison, Estimates
from ...loading.model import Row
from ..tables import METRIC_TITLES
from . import drawing
from .drawing import MissingDataError, check_arguments, create_rectangle
from .method_styles import assign_styles
from .style import GUIDE_STYLE, escape_text, truncate_text

MAX_PLOTTED_ENVS = 20


def list_pooled_rows(comparison: Comparison, families: Collection[str]) -> list[Row]:
    """Select the rows of a plot that pools `families`.

    A finished method that lacks one of them never has a value, and is omitted. A method with
    missing jobs keeps its row, which counts them.
    """
    return [
        row
        for row in comparison.selected
        if row.count_missing_jobs() or all(family in row.test for family in families)
    ]


def plot_aggregates(
    ax: Axes, comparison: Comparison, metric: str = "iqm", *, episode: int | None = None
) -> Axes:
    """Plot an aggregate of each method's normalized scores, with its interval.

    `metric` is `"iqm"`, `"mean"`, `"median"` or `"optimality_gap"`.
    """
    check_arguments(ax, comparison, episode=episode)
    if metric not in METRIC_TITLES:
        raise create_unknown_name_error("metric", metric, METRIC_TITLES)
    estimate = partial(comparison.get_metric, metric)
    rows = list_pooled_rows(comparison, comparison.aggregated)
    _draw_intervals(ax, comparison, rows, estimate, episode, "Normalized score")
    ax.set_title(METRIC_TITLES[metric])
    return ax


def plot_returns(
    ax: Axes, comparison: Comparison, family: str, *, episode: int | None = None
) -> Axes:
    """Plot each method's mean test return on `family`, with its interval."""
    check_arguments(ax, comparison, family, episode)
    estimate = partial(comparison.estimate_returns, family)
    _draw_intervals(ax, comparison, comparison.selected, estimate, episode, "Test return")
    ax.set_title(drawing.format_family_title(comparison, family))
    return ax


def plot_improvement(ax: Axes, comparison: Comparison, *, episode: int | None = None) -> Axes:
    """Plot the probability that each method beats the baseline of its budget."""
    check_arguments(ax, comparison, episode=episode)
    baselines = {
        row: other
        for row in list_pooled_rows(comparison, comparison.families)
        if (other := comparison.against.get(row.group)) and other is not row
    }

    def estimate_probabilities(episode: int) -> Estimates:
        return {
            row: estimate
            for row, other in baselines.items()
            if (estimate := comparison.estimate_improvement(row, other, episode))
        }

    xlabel = "Probability of improvement"
    _draw_intervals(ax, comparison, list(baselines), estimate_probabilities, episode, xlabel)
    names = format_list(dict.fromkeys(map(drawing.format_row_label, baselines.values())))
    ax.set(xlim=(-0.03, 1.03), title=f"Against {names}")
    ax.axvline(0.5, linestyle="--", **GUIDE_STYLE)
    return ax


def plot_environments(
    ax: Axes, comparison: Comparison, family: str, *, episode: int | None = None
) -> Axes:
    """Plot each method's mean return in the first 20 test environments of `family`."""
    episode = check_arguments(ax, comparison, family, episode)
    if not (estimates := comparison.estimate_env_returns(family, episode)):
        raise MissingDataError(f"{family!r} has no returns by environment")
    envs, styles = list(estimates)[:MAX_PLOTTED_ENVS], assign_styles(comparison)
    rows = [row for row in comparison.rows if row in estimates[envs[0]]]
    segments, colors = [], []
    for index, row in enumerate(rows):
        x = np.arange(len(envs)) + 0.84 * ((index + 0.5) / len(rows) - 0.5)
        points = [estimates[env][row] for env in envs]
        style = drawing.create_point_style(row, styles[row])
        ax.plot(x, [point.value for point in points], **style)
        for position, point in zip(x, points, strict=True):
            if point.low is not None and point.high is not None:
                segments.append([(float(position), point.low), (float(position), point.high)])
                colors.append(style["color"])
    ax.add_collection(LineCollection(segments, colors=colors, linewidth=0.6, zorder=1.9))
    _shade_columns(ax, len(envs))
    ax.autoscale_view()
    ax.set_xticks(range(len(envs)), [escape_text(truncate_text(env, 10)) for env in envs])
    ax.grid(axis="y")
    ax.set(
        xlim=(-0.5, len(envs) - 0.5),
        xlabel="Test environment",
        ylabel=f"Return, episode {episode}",
        title=drawing.format_family_title(comparison, family),
    )
    return ax


def _shade_columns(ax: Axes, count: int) -> None:
    rectangles = [create_rectangle(x - 0.5, x + 0.5, 0, 1) for x in range(1, count, 2)]
    shading = PolyCollection(rectangles, facecolor="#F3F3F3", linewidth=0, zorder=0)
    shading.set_transform(ax.get_xaxis_transform())
    ax.add_collection(shading, autolim=False)


def _draw_intervals(
    ax: Axes,
    comparison: Comparison,
    rows: list[Row],
    estimate: Callable[[int], Estimates],
    episode: int | None,
    quantity: str,
) -> None:
    """Draw a bar for each row in `episode`, or by default in each of `comparison.episodes`."""
    episodes = [episode] if episode else comparison.episodes
    if not any(by_episode := list(map(estimate, episodes))):
        raise MissingDataError(f"no method has a {quantity.lower()} to plot")
    styles, thickness = assign_styles(comparison), 0.76 / len(episodes)
    for index, estimates in enumerate(by_episode):
        tops = {row: rows.index(row) - 0.38 + index * thickness for row in estimates}
        bounded = {row: value for row, value in estimates.items() if value.low is not None}
        bars = [
            create_rectangle(value.low, value.high, tops[row], tops[row] + thickness)
            for row, value in bounded.items()
        ]
        colors, alpha = [styles[row]["color"] for row in bounded], (0.75, 0.35)[index]
        ax.add_collection(PolyCollection(bars, facecolors=colors, alpha=alpha, linewidth=0))
        ticks = [
            [(value.value, tops[row] - 0.07), (value.value, tops[row] + thickness + 0.07)]
            for row, value in estimates.items()
        ]
        ax.add_collection(LineCollection(ticks, color="black", linewidth=0.7))
        if len(episodes) > 1:
            label = f"{('Upper', 'Lower')[index]} bar: episode {episodes[index]}"
            ax.fill([], [], color="#555555", alpha=alpha, linewidth=0, label=label)
    for index, (previous, row) in enumerate(pairwise(rows)):
        if row.group is not previous.group:
            ax.axhline(index + 0.5, **GUIDE_STYLE)
    guides = [[(0, y), (1, y)] for y in range(len(rows))]
    collection = LineCollection(guides, color="#EEEEEE", linewidth=0.5, zorder=0)
    collection.set_transform(ax.get_yaxis_transform())
    ax.add_collection(collection, autolim=False)
    ax.autoscale_view()
    drawing.set_row_labels(ax, rows)
    ax.grid(axis="x")
    ax.set_xlabel(quantity + f", episode {episodes[0]}" * (len(episodes) == 1))
