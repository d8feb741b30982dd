"""Builds the tables of a report."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from ...core.text_format import format_list, group_by_key
from ..analysis.comparison import Comparison
from ..loading.model import Row
from . import captions
from .grid import Header
from .record_tables import build_costs, build_diagnostics
from .table import MARGIN_CAPTION, Column, Line, Panel, Table, create_method_panel

METRIC_TITLES = {
    "iqm": "IQM",
    "mean": "Mean",
    "median": "Median",
    "optimality_gap": "Optimality gap",
}

BOLD_CAPTION = (
    "Bold: ahead of every unprivileged rival, by 95% intervals of the differences, "
    "corrected for the number of rivals."
)


RETURNS_CAPTION = f"Mean raw return on the test environments. {MARGIN_CAPTION} {BOLD_CAPTION}"


def build_tables(comparison: Comparison) -> list[Table]:
    """Return the non-empty tables, in reading order."""
    builders = [build_headline, _build_aggregates, _build_returns]
    if not comparison.prefers_aggregates:
        builders[1:] = reversed(builders[1:])
    builders += [_build_differences, _build_headroom, _build_scores, _build_environments]
    builders += [_build_gap, build_costs, build_diagnostics]
    tables = [build(comparison).drop_empty_columns() for build in builders]
    return [table for table in tables if table.panels]


def build_headline(comparison: Comparison) -> Table:
    first, columns, caption = comparison.episodes[0], [], RETURNS_CAPTION
    get_title = comparison.settings.get_title
    if comparison.prefers_aggregates:
        for episode in comparison.episodes:
            column = _build_metric_column(comparison, "iqm", episode)
            keys = {"family": None, **column.keys}
            header = Header(f"IQM, episode {episode}", "IQM", f"episode {episode}")
            columns.append(replace(column, header=header, keys=keys))
        for family in comparison.families:
            column = _build_mean_column(comparison, family, first, "return")
            header = Header(get_title(family), f"Return in episode {first}")
            columns.append(replace(column, header=header))
        aggregated = [name for name in comparison.families if name in comparison.aggregated]
        is_all = aggregated == comparison.families
        scope = "all families" if is_all else format_list(map(get_title, aggregated))
        caption = (
            f"IQM of normalized scores on {scope}, then each family's "
            f"mean raw test return in episode {first}. {MARGIN_CAPTION} {BOLD_CAPTION} "
            + captions.describe_aggregate_intervals(comparison)
        )
    else:
        for family, episode in product(comparison.families, comparison.episodes):
            columns.append(_build_mean_column(comparison, family, episode, "return"))
    return Table("headline", "Results", caption, [create_method_panel(comparison, "", columns)])


def _build_aggregates(comparison: Comparison) -> Table:
    panels = []
    for episode in comparison.episodes:
        columns = [_build_metric_column(comparison, metric, episode) for metric in METRIC_TITLES]
        panels.append(create_method_panel(comparison, f"Episode {episode}", columns))
    caption = (
        "Aggregates of normalized test scores over seeds and families. "
        f"{captions.describe_normalization(comparison)} "
        f"{captions.describe_aggregate_intervals(comparison)} {BOLD_CAPTION}"
    )
    return Table("aggregates", "Aggregate scores", caption, panels)


def _build_returns(comparison: Comparison) -> Table:
    return Table("returns", "Returns by family", RETURNS_CAPTION, _build_panels(comparison))


def _build_scores(comparison: Comparison) -> Table:
    normalization = captions.describe_normalization(comparison)
    caption = f"Mean normalized test score. {normalization} {MARGIN_CAPTION} {BOLD_CAPTION}"
    panels = _build_panels(comparison, "score")
    return Table("scores", "Normalized scores by family", caption, panels)


def _build_environments(comparison: Comparison) -> Table:
    panels = []
    for kind, families in _group_by_dynamics(comparison).items():
        for family, episode in product(families, comparison.episodes):
            columns = []
            for env, values in comparison.estimate_env_returns(family, episode).items():
                keys = {"family": family, "env": env, "episode": episode}
                columns.append(Column(Header(f"env {env}", "Test environment", env), keys, values))
            title = comparison.settings.get_title(family) + f" ({kind})" * bool(kind)
            title += f", episode {episode}"
            panels.append(create_method_panel(comparison, title, columns))
    caption = f"Mean raw return in each test environment. {MARGIN_CAPTION}"
    return Table("environments", "Returns by test environment", caption, panels)


def _build_gap(comparison: Comparison) -> Table:
    def compute_gap(row: Row, family: str, episode: int) -> np.ndarray | None:
        train = comparison.get_returns(row, family, episode, "train")
        test = comparison.get_returns(row, family, episode)
        if train is None or test is None:
            return None
        seeds = row.train[family].seeds, row.test[family].seeds
        _, train_indices, test_indices = np.intersect1d(*seeds, return_indices=True)
        return train[train_indices] - test[test_indices] if len(train_indices) else None

    panels = []
    for episode in comparison.episodes:
        columns = []
        for family in comparison.families:
            train = comparison.estimate_returns(family, episode, "train")
            gaps = comparison.estimate_means(partial(compute_gap, family=family, episode=episode))
            title = comparison.settings.get_title(family)
            for name, metric, values in (("train", "train_return", train), ("gap", "gap", gaps)):
                keys = {"family": family, "episode": episode, "metric": metric}
                columns.append(Column(Header(f"{title}, {name}", title, name), keys, values))
        rows: list[Line] = [row for row in comparison.selected if row.train]
        panels.append(Panel(f"Episode {episode}", columns, rows))
    caption = (
        "Mean raw return on the training environments, and that less the test return, seed by "
        f"seed. The gap also reflects which environments are harder. {MARGIN_CAPTION}"
    )
    return Table("gap", "Train-to-test gap", caption, panels)


def _build_headroom(comparison: Comparison) -> Table:
    episode, panels = comparison.episodes[0], []
    families, get_title = comparison.families, comparison.settings.get_title
    for privilege, row, baseline in comparison.list_headroom_pairs():
        compared = comparison.estimate_differences(row, baseline, episode)
        columns, keys = [], {"method": row.key, "against": baseline.key, "episode": episode}
        for name, metric, digits in (("Raw return", "return", None), ("Normalized", "score", 2)):
            values = {key[0]: estimate for key, estimate in compared.items() if key[1] == metric}
            column = Column(Header(name), keys | {"metric": metric}, values, "interval", digits)
            columns.append(column)
        title = f"{row.label} minus {baseline.label}"
        title += ", the value of knowing the dynamics" * (privilege == "trial_context")
        panels.append(Panel(title, columns, [*families], "family", [row, baseline], get_title))
    caption = (
        f"What a policy that does not adapt leaves to be won on the test environments, in episode "
        f"{episode}, with Welch's 95% intervals. It may be negative. † Privileged."
    )
    return Table("headroom", "Headroom", caption, panels)


def _build_differences(comparison: Comparison) -> Table:
    panels = []
    headers = {("", "iqm"): Header("IQM"), ("", "probability_of_improvement"): Header("P(better)")}
    for family in comparison.families:
        headers[family, "return"] = Header(comparison.settings.get_title(family), "Return")
    for group, other in comparison.against.items():
        if other is None:
            continue
        rows = [row for row in comparison.get_rows(group) if row is not other]
        for episode in comparison.episodes:
            compared = {row: comparison.estimate_differences(row, other, episode) for row in rows}
            columns = []
            for key, header in headers.items():
                keys = {"against": other.key, "family": key[0], "episode": episode}
                values = {row: compared[row][key] for row in rows if key in compared[row]}
                column = Column(header, keys | {"metric": key[1]}, values)
                columns.append(column if key[0] else replace(column, style="interval", digits=2))
            title = f"Against {other.label}, episode {episode}"
            panels.append(Panel(title, columns, list(rows), methods=[other]))
    caption = (
        "Differences in IQM and in each family's raw return, with Welch's 95% "
        "intervals, not corrected for the number of rows. P(better) is the probability of "
        f"improvement, with {captions.describe_probability_intervals(comparison)}."
    )
    return Table("differences", "Differences", caption, panels)


def _build_metric_column(comparison: Comparison, metric: str, episode: int) -> Column:
    values = comparison.get_metric(metric, episode)
    best = comparison.find_winners(values, -1 if metric == "optimality_gap" else 1)
    keys = {"episode": episode, "metric": metric}
    return Column(Header(METRIC_TITLES[metric]), keys, values, "interval", 2, best)


def _build_mean_column(comparison: Comparison, family: str, episode: int, metric: str) -> Column:
    """`metric` is "return" or "score"."""
    get_sample = comparison.get_scores if metric == "score" else comparison.get_returns
    values = comparison.estimate_means(lambda row: get_sample(row, family, episode))
    title, has_episodes = comparison.settings.get_title(family), len(comparison.episodes) > 1
    member = f"ep. {episode}"
    header = Header(f"{title}, {member}", title, member) if has_episodes else Header(title)
    keys = {"family": family, "episode": episode, "metric": metric}
    best = comparison.find_winners(values, family=family)
    return Column(header, keys, values, digits=2 if metric == "score" else None, best=best)


def _group_by_dynamics(comparison: Comparison) -> dict[str, list[str]]:
    def get_kind(family: str) -> str:
        if (entry := comparison.entries[family]) is None:
            return ""
        dynamics = "continuous dynamics" if entry.continuous else "discrete dynamics"
        return "reward only" if entry.reward_only else dynamics

    pairs = [(get_kind(family), family) for family in comparison.families]
    return dict(sorted(group_by_key(pairs).items(), key=lambda item: item[0] or "~"))


def _build_panels(comparison: Comparison, metric: str = "return") -> list[Panel]:
    """Build one panel of family means per kind of dynamics."""
    panels = []
    for kind, families in _group_by_dynamics(comparison).items():
        pairs = product(families, comparison.episodes)
        columns = [_build_mean_column(comparison, *pair, metric) for pair in pairs]
        panels.append(create_method_panel(comparison, kind.capitalize(), columns))
    return panels
