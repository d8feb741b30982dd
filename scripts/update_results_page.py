"""Rewrites the tables of docs/results.md from the reference scores.

Run by `make report`. The page has each table between `<!-- table: NAME [SUITE] -->` and
`<!-- end -->`, where NAME is a key of `TABLE_FORMATTERS`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import permutations
from math import comb
from pathlib import Path

from adaptbench.benchmark import load_comparison, load_scores
from adaptbench.benchmark.reporting.analysis import stats
from adaptbench.benchmark.reporting.analysis.comparison import Comparison
from adaptbench.benchmark.reporting.analysis.headroom import is_low_anchor
from adaptbench.benchmark.reporting.analysis.stats import Estimate
from adaptbench.benchmark.reporting.loading.model import Row
from adaptbench.benchmark.reporting.rendering.formats import format_markdown, format_markdown_rows
from adaptbench.benchmark.reporting.rendering.table import choose_digits, format_estimate
from adaptbench.benchmark.reporting.rendering.tables import build_headline
from adaptbench.benchmark.storage.migrations import read_manifest

REPO = Path(__file__).parents[1]
PAGE = REPO / "docs/results.md"
TABLE_PATTERN = re.compile(r"(<!-- table: (.+?) -->).*?(?=<!-- end -->)", re.DOTALL)

SUITES = ("core", "standard", "interleaved", "hard")
METHOD_KINDS = {
    "probe": ("pdvf", "ppo-dyn"),
    "memory": ("ppo-stack", "rl2", "transformer"),
    "trained inference": ("cadm", "varibad", "pearl"),
    "gradient step": ("maml",),
    "none": ("ppo-all",),
}
FAMILY_KINDS = {
    "continuous remapping of the actions": (
        "spaceship-thrust",
        "pendulum-gain",
        "reacher-motors",
        "cheetah-motors",
    ),
    "discrete remapping of the actions": ("spaceship-wiring", "cheetah-polarity"),
    "forces on the body": ("puck",),
    "a change within the episode": ("spaceship-switch",),
}
PAPER_RETURNS = {
    "pdvf": (0.95, 155, 422, 280),
    "ppo-env": (0.90, 147, 557, 672),
    "ppo-all": (0.47, 90, 204, 234),
    "ppo-dyn": (0.31, 72, 202, 220),
    "maml": (0.77, 95, 199, 215),
    "rl2": (0.91, 94, 289, 250),
}
"""Read from Figure 4 of Raileanu et al., in the order of `standard`'s families."""


@cache
def load_suite_comparison(suite: str) -> Comparison:
    """Compare the methods and families of a reference suite that have any scores."""
    manifest = read_manifest(directory := REPO / "results/reference" / suite)
    scored_families = {job.family for job in manifest.jobs if job.status == "done"}
    comparison = load_comparison(directory, families=sorted(scored_families))
    comparison.selected = comparison.rows
    return comparison


estimate_differences = cache(Comparison.estimate_differences)
"""One call covers every family of a pair of methods, and a table has a row for each family."""


def find_row(comparison: Comparison, method: str) -> Row:
    return next(row for row in comparison.rows if row.method == method)


def get_compared_episode(comparison: Comparison, method: str) -> int:
    """MAML adapts only between episodes, so it is compared in the last one."""
    return comparison.episodes[-1 if method == "maml" else 0]


def iterate_families(suites: Iterable[str]) -> Iterator[tuple[str, Comparison, str]]:
    """Yield a row name, the suite's comparison and the family."""
    for suite in suites:
        comparison = load_suite_comparison(suite)
        for family in comparison.families:
            yield f"`{family}`, {suite}", comparison, family


def format_difference(
    comparison: Comparison, first: str, second: str, family: str, metric: str = "return"
) -> str:
    """Format `first` minus `second`, in bold if the interval excludes zero."""
    episode = get_compared_episode(comparison, second)
    rows = find_row(comparison, first), find_row(comparison, second)
    differences = estimate_differences(comparison, *rows, episode)
    if (difference := differences.get((family, metric))) is None:
        return format_estimate(None)
    digits = choose_digits(comparison.estimate_returns(family, episode).values())
    text = format_estimate(difference, digits=2 if metric == "score" else digits)
    if any(row.count_missing_jobs(family) for row in rows):
        return f"{text} (jobs missing)"
    is_clear = (difference.low or 0) * (difference.high or 0) > 0
    return f"**{text}**" if is_clear else text


def format_headline(suite: str) -> str:
    return format_markdown(build_headline(load_suite_comparison(suite)), "").partition("\n\n")[0]


def format_ranking(suite: str) -> str:
    """List the unprivileged learners whose IQM each one clearly exceeds, and count those pairs."""
    comparison = load_suite_comparison(suite)
    iqms = {
        f"episode {number}": comparison.get_metric("iqm", number) for number in comparison.episodes
    }
    learners = [row for row in comparison.rows if not row.privileges and not is_low_anchor(row)]
    learners = [row for row in learners if all(row in values for values in iqms.values())]
    clear_pairs = {
        episode: [
            (higher, lower)
            for higher, lower in permutations(learners, 2)
            if stats.is_significantly_greater(values[higher], values[lower])
            and not higher.count_missing_jobs()
        ]
        for episode, values in iqms.items()
    }

    def format_lower_methods(row: Row, pairs: list[tuple[Row, Row]]) -> str:
        return ", ".join(lower.title for higher, lower in pairs if higher is row) or "none"

    rows = (
        (row.label, *(format_lower_methods(row, pairs) for pairs in clear_pairs.values()))
        for row in learners
    )
    table = format_markdown_rows(("Clearly above, in IQM", *clear_pairs), rows, ":--")
    counts = " and ".join(f"{len(pairs)} in {episode}" for episode, pairs in clear_pairs.items())
    return f"{table}\n\nPairs that differ clearly, out of {comb(len(learners), 2)}: {counts}."


def format_kinds(suite: str) -> str:
    """Average each seed's normalized scores over a kind of method and a kind of family."""
    comparison = load_suite_comparison(suite)
    scores = load_scores(comparison).query("split == 'test'")
    episodes = scores["method"].map(lambda method: get_compared_episode(comparison, method))
    scores = scores[scores["episode"] == episodes]
    titles = {row.method: row.title for row in comparison.get_aggregates(comparison.episodes[0])}
    method_kinds = {
        f"{kind} ({', '.join(titles[method] for method in scored)})": scored
        for kind, methods in METHOD_KINDS.items()
        if (scored := [method for method in methods if method in titles])
    }

    def estimate_score(methods: Sequence[str], families: Sequence[str]) -> Estimate:
        selected = scores[scores["method"].isin(methods) & scores["family"].isin(families)]
        by_seed = selected.pivot_table("score", "seed", ["method", "family"]).dropna()
        return stats.estimate_mean(by_seed.mean(axis=1).to_numpy())

    rows = []
    for kind, families in FAMILY_KINDS.items():
        if not (scored := [family for family in families if family in comparison.families]):
            continue
        estimates = [estimate_score(methods, scored) for methods in method_kinds.values()]
        cells = []
        for estimate in estimates:
            rivals = [other for other in estimates if other is not estimate]
            wins = all(stats.is_significantly_greater(estimate, r, len(rivals)) for r in rivals)
            text = format_estimate(estimate, "margin", 2)
            cells.append(f"**{text}**" if wins else text)
        rows.append((f"{kind} ({', '.join(f'`{family}`' for family in scored)})", *cells))
    return format_markdown_rows(("Kind of family", *method_kinds), rows)


def format_headroom() -> str:
    metrics = {"return": "return", "normalized": "score"}
    rows = (
        (name, *(format_difference(c, "ppo-env", "ppo-all", family, m) for m in metrics.values()))
        for name, c, family in iterate_families(SUITES)
    )
    return format_markdown_rows(("PPOenv minus PPOall", *metrics), rows)


def format_pdvf_differences(
    corner: str, suites: Sequence[str], methods: Sequence[str], metric: str
) -> str:
    rows = (
        (name, *(format_difference(c, "pdvf", method, family, metric) for method in methods))
        for name, c, family in iterate_families(suites)
    )
    titles = (find_row(load_suite_comparison(suites[0]), m).display_name for m in methods)
    return format_markdown_rows(
        (corner, *(title.removeprefix("PD-VF, ") for title in titles)), rows
    )


def format_baselines() -> str:
    methods = "ppo-all", "ppo-dyn", "maml", "rl2", "ppo-env"
    return format_pdvf_differences("PD-VF minus", SUITES, methods, "return")


def format_ablations() -> str:
    methods = "pdvf-nn", "pdvf-kmeans", "pdvf-no-dagger-value", "pdvf-no-dagger-policy"
    return format_pdvf_differences("PD-VF minus, by seed", ["standard"], methods, "return_paired")


def format_conditioning() -> str:
    comparison = load_suite_comparison("core")
    labels = [row for row in comparison.rows if row.method.endswith("-concat")]
    families = [name for name in comparison.families if any(name in row.test for row in labels)]
    rows = (
        (
            find_row(comparison, row.name).title,
            *(format_difference(comparison, row.name, row.method, name) for name in families),
        )
        for row in labels
    )
    return format_markdown_rows(
        ("Head minus concatenation", *(f"`{name}`" for name in families)), rows
    )


def format_paper_returns() -> str:
    comparison, rows = load_suite_comparison("standard"), []
    for method, paper_returns in PAPER_RETURNS.items():
        row, cells = find_row(comparison, method), []
        for family, paper_return in zip(comparison.families, paper_returns, strict=True):
            values = comparison.estimate_returns(family, get_compared_episode(comparison, method))
            ours = format_estimate(values[row], "margin", choose_digits(values.values()))
            cells.append(f"{ours} ({paper_return:.{2 * (paper_return < 1)}f})")
        rows.append((row.display_name, *cells))
    return format_markdown_rows(
        ("Ours (the paper's)", *(f"`{f}`" for f in comparison.families)), rows
    )


TABLE_FORMATTERS: dict[str, Callable[..., str]] = {
    "headline": format_headline,
    "ranking": format_ranking,
    "kinds": format_kinds,
    "headroom": format_headroom,
    "baselines": format_baselines,
    "ablations": format_ablations,
    "conditioning": format_conditioning,
    "paper": format_paper_returns,
}


def replace_tables(text: str) -> str:
    def format_block(match: re.Match[str]) -> str:
        name, *arguments = match[2].split()
        return f"{match[1]}\n\n{TABLE_FORMATTERS[name](*arguments)}\n\n"

    return TABLE_PATTERN.sub(format_block, text)


if __name__ == "__main__":
    PAGE.write_text(replace_tables(PAGE.read_text("utf-8")), "utf-8")
