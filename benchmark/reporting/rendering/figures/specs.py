"""The figures of a report: the panels, size, title and caption of each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched

from matplotlib.axes import Axes

from ....core.text_format import format_list
from ....storage.records import Embedding, Scatter
from ...analysis.adaptation import MIN_TRIAL_FRACTION, find_episode_length_range
from ...analysis.comparison import Comparison
from ...analysis.headroom import MIN_NORMALIZED_HEADROOM, compute_headroom_recovery
from ...analysis.learning_curves import list_iqm_families
from ...loading.model import Row, get_sort_key
from ...settings import PAGE_WIDTH
from .. import captions
from ..tables import METRIC_TITLES
from . import drawing, intervals, lines, training
from .adaptation import plot_adaptation
from .diagnostics import get_diagnostics, plot_diagnostic
from .grid import MAX_LABEL_FRACTION, PanelSize, Plot
from .headroom import CELL_WIDTH, plot_headroom
from .style import measure_width

MAX_PLOTTED_FAMILIES = 12
MAX_DIAGNOSTIC_PANELS = 24

_MEAN_INTERVALS = f"Each mean has {captions.STUDENT}"


@dataclass(frozen=True)
class FigureSpec:
    kind: str
    title: str
    caption: str
    plots: Sequence[Plot]
    size: PanelSize
    subject: str = ""
    """The family or method, for a kind that has a figure for each."""
    family: str | None = None


def list_figure_specs(comparison: Comparison) -> Iterator[FigureSpec]:
    leading = [_specify_aggregates(comparison), _specify_returns(comparison)]
    yield from leading if comparison.prefers_aggregates else leading[::-1]
    yield from _specify_headroom(comparison)
    yield from _specify_training(comparison)
    yield from _specify_distributions(comparison)
    yield from _specify_family_grids(comparison)
    yield from _specify_adaptation(comparison)
    yield from _specify_diagnostics(comparison)


def _specify_aggregates(comparison: Comparison) -> FigureSpec:
    plots = [
        partial(intervals.plot_aggregates, comparison=comparison, metric=metric)
        for metric in METRIC_TITLES
    ]
    rows = intervals.list_pooled_rows(comparison, comparison.aggregated)
    caption = (
        f"{captions.describe_normalization(comparison)} "
        f"{captions.describe_aggregate_intervals(comparison)}"
        f"{_describe_omitted_rows(comparison, rows)}"
    )
    size = _size_intervals(comparison, rows)
    return FigureSpec("aggregates", "Aggregate scores", caption, plots, size)


def _specify_returns(comparison: Comparison) -> FigureSpec:
    caption = f"Mean raw return on the test environments. {_MEAN_INTERVALS}"
    arguments = "families", "Returns by family", caption, intervals.plot_returns
    size = _size_intervals(comparison, comparison.selected)
    return _specify_family_grid(comparison, *arguments, size)


def _specify_headroom(comparison: Comparison) -> Iterator[FigureSpec]:
    recoveries = {
        episode: recovery
        for episode in comparison.episodes
        if (recovery := compute_headroom_recovery(comparison, episode))
    }
    if not (first := next(iter(recoveries.values()), None)):
        return
    rows = {row for fractions in first.fractions.values() for row in fractions}
    width = comparison.settings.width or PAGE_WIDTH
    label_width = max(measure_width(drawing.format_row_label(row)) for row in rows)
    max_count = int((width - min(label_width, MAX_LABEL_FRACTION * width) - 0.2) / CELL_WIDTH)
    family_count = len(comparison.families)
    count = math.ceil(family_count / math.ceil(family_count / max_count))
    plots = [
        partial(plot_headroom, comparison=comparison, families=families, episode=episode)
        for families in batched(comparison.families, count, strict=False)
        for episode in recoveries
    ]
    upper, baseline = first.upper.label, first.baseline.label
    caption = (
        f"The percentage of the gap in mean test return between {baseline} (0) and {upper} (100) "
        f"that each method closes. A family has no values unless {upper} is significantly above "
        f"{baseline}, and by at least {MIN_NORMALIZED_HEADROOM} in normalized score."
    )
    size = PanelSize(count * CELL_WIDTH, 0.16 * len(rows) + 0.04)
    yield FigureSpec("headroom-recovered", "Headroom recovered", caption, plots, size)


def _specify_training(comparison: Comparison) -> Iterator[FigureSpec]:
    names = format_list(map(comparison.settings.get_title, list_iqm_families(comparison)))
    quantity = f"IQM of the {'normalized score' if comparison.scaled else 'return'} on {names}"
    interval_text = captions.describe_aggregate_intervals(comparison)
    is_crowded = len(comparison.rows) > drawing.MAX_BANDS
    size = PanelSize(2.2, 2.3 if is_crowded else 1.7, is_crowded)
    yield FigureSpec(
        "efficiency",
        "Sample efficiency",
        f"{quantity} during training. Runs are interpolated between their checkpoints, and keep "
        f"their last score once they end. {interval_text}",
        [partial(training.plot_sample_efficiency, comparison=comparison)],
        size,
    )
    yield FigureSpec(
        "time",
        "Score against training time",
        f"{quantity} against the mean wall time of training, on the machine of each job and "
        f"without scoring. {interval_text}",
        [partial(training.plot_training_time, comparison=comparison)],
        size,
    )


def _specify_distributions(comparison: Comparison) -> Iterator[FigureSpec]:
    interval_name = captions.describe_probability_intervals(comparison)
    rows = intervals.list_pooled_rows(comparison, comparison.families)
    yield FigureSpec(
        "improvement",
        "Probability of improvement",
        "The chance that a seed of the method beats a seed of the other, on a family taken at "
        f"random. Bars are {interval_name}.{_describe_omitted_rows(comparison, rows)}",
        [partial(intervals.plot_improvement, comparison=comparison)],
        _size_intervals(comparison, rows, min_width=1.5),
    )
    bands = f"Bands are pointwise {interval_name}."
    if not lines.has_profile_bands(comparison):
        bands = f"Intervals are drawn for up to {drawing.MAX_BANDS} methods."
    plot = partial(lines.plot_profiles, comparison=comparison)
    yield FigureSpec(
        "profiles",
        "Performance profiles",
        f"A run is one seed on one family. {bands}",
        [partial(plot, episode=episode) for episode in comparison.episodes],
        PanelSize(2.0, 1.7, len(comparison.rows) > drawing.MAX_BANDS),
    )


def _specify_family_grids(comparison: Comparison) -> Iterator[FigureSpec]:
    specify, bands = partial(_specify_family_grid, comparison), _describe_bands(comparison)
    is_crowded = len(comparison.rows) > drawing.MAX_BANDS
    size = PanelSize(1.15, 1.5 if is_crowded else 1.15, is_crowded)
    matrices = (matrix for row in comparison.rows for matrix in row.test.values())
    env_count, limit = max(len(matrix.envs) for matrix in matrices), intervals.MAX_PLOTTED_ENVS
    shown = f" The first {limit} are shown." * (env_count > limit)
    width = max(1.15, min(env_count, limit) * max(0.14, 0.034 * len(comparison.rows)))
    yield specify(
        "environments",
        "Returns by test environment",
        f"Mean raw return in each test environment.{shown} {_MEAN_INTERVALS}",
        intervals.plot_environments,
        PanelSize(width, 1.15),
    )
    caption = f"Mean raw return in every environment. {bands}"
    yield specify("angles", "Return against the hidden angle", caption, lines.plot_angles, size)
    caption = f"Mean raw test return as a trial goes on. {bands}"
    yield specify("episodes", "Return by episode", caption, lines.plot_episodes, size)
    caption = (
        "Mean raw test return during training. A job's curve ends with its final score, and its "
        f"checkpoints are scored on fewer trials. {bands}"
    )
    yield specify("curves", "Learning curves", caption, training.plot_learning_curves, size)


def _specify_adaptation(comparison: Comparison) -> Iterator[FigureSpec]:
    height = 1.8 if len(comparison.rows) > drawing.MAX_BANDS else 1.3
    for family in comparison.families[:MAX_PLOTTED_FAMILIES]:
        if not (lengths := find_episode_length_range(comparison.rows, family)):
            continue
        plots = [partial(plot_adaptation, comparison=comparison, family=family)]
        caption = "Mean reward at each step of the test trials."
        if lengths[0] < lengths[1]:
            plots.append(partial(plots[0], cumulative=True))
            caption = (
                f"Episodes take {lengths[0]} to {lengths[1]} steps. Top: mean reward of the test "
                f"trials that reach each step, while at least {MIN_TRIAL_FRACTION:.0%} do. "
                "Bottom: the episode's mean return up to each step, over all test trials."
            )
        title = f"Adaptation on {comparison.settings.get_title(family)}"
        caption += f" {_describe_bands(comparison)}"
        size = PanelSize(math.inf, height, prefers_page_width=True)
        yield FigureSpec("adaptation", title, caption, plots, size, family, family)


def _specify_diagnostics(comparison: Comparison) -> Iterator[FigureSpec]:
    """One figure for each method. Data that methods share is plotted for the first one loaded."""
    plotted: list[Embedding | Scatter] = []
    for row in filter(comparison.rows.__contains__, comparison.results.rows):
        panels: dict[str, list[Plot]] = {}
        seeds = set[str]()
        for family in comparison.families[:MAX_PLOTTED_FAMILIES]:
            plot = partial(plot_diagnostic, comparison=comparison, method=row.key, family=family)
            for name, data in get_diagnostics(row, family).items():
                if data not in plotted:
                    plotted.append(data)
                    panels.setdefault(name, []).append(partial(plot, name=name))
                    seeds.add(min(row.records[family], key=get_sort_key))
        plots = [plot for group in panels.values() for plot in group][:MAX_DIAGNOSTIC_PANELS]
        caption = (
            f"What seed {format_list(sorted(seeds, key=get_sort_key))} stored while it trained. "
            "An embedding is shown on its first two principal components."
        )
        size = PanelSize(1.05, 1.6 if len(plots) < 3 else 1.0)
        yield FigureSpec("method", f"Inside {row.display_name}", caption, plots, size, row.key)


def _specify_family_grid(
    comparison: Comparison,
    kind: str,
    title: str,
    caption: str,
    plot: Callable[..., Axes],
    size: PanelSize,
) -> FigureSpec:
    families = comparison.families[:MAX_PLOTTED_FAMILIES]
    if len(comparison.families) > len(families):
        caption += f" The first {len(families)} families are shown."
    plots = [partial(plot, comparison=comparison, family=family) for family in families]
    return FigureSpec(kind, title, caption, plots, size)


def _size_intervals(comparison: Comparison, rows: list[Row], min_width: float = 0.95) -> PanelSize:
    row_height = 0.13 if len(comparison.episodes) == 1 else 0.16
    return PanelSize(min_width, max(0.4, row_height * len(rows)))


def _describe_omitted_rows(comparison: Comparison, rows: list[Row]) -> str:
    names = [row.display_name for row in comparison.selected if row not in rows]
    return f" Run on fewer families, and not shown: {'; '.join(names)}." * bool(names)


def _describe_bands(comparison: Comparison) -> str:
    if drawing.has_bands(comparison):
        return _MEAN_INTERVALS
    return (
        f"Intervals are drawn for up to {drawing.MAX_BANDS} methods with "
        f"{drawing.MIN_BAND_SEEDS} or more seeds."
    )
