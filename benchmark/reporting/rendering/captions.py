"""Text shared by tables and figures: provenance, interval descriptions and privileges."""

from collections.abc import Collection, Iterable

from ...core.text_format import abbreviate_number, format_list, format_range, group_by_key
from ..analysis.comparison import Comparison
from ..loading.matching import get_conditions
from ..loading.model import BudgetGroup, Budgets, Row

STUDENT = "Student's 95% interval over seeds, which runs narrow if a rare seed fails outright."

PERCENTILE = (
    "rliable's percentile bootstrap intervals, nominally 95%, which run narrow with few seeds"
)
_PRIVILEGES = {
    "per_env": "trains on the test environments",
    "trial_context": "is told the dynamics",
    "train_context": "is told the dynamics in training",
}
_PHYSICS = {"euler": "Euler", "rk4": "RK4"}


def format_provenance(comparison: Comparison) -> str:
    """State the suite, budget, seeds and physics, and flag previews and missing jobs."""
    parts = [_describe_group(comparison, group) for group in comparison.groups]
    if len(parts) > 1:
        parts.append("Methods are ranked only against those with the same label in brackets.")
    parts += [_describe_tuning(comparison.rows), _describe_missing_jobs([comparison])]
    return " ".join(filter(None, parts))


def format_warning(comparisons: Collection[Comparison]) -> str:
    """Flag previews and missing jobs in one line, or return "" if there are none."""
    previews = [group.is_preview for comparison in comparisons for group in comparison.groups]
    subject = "These scores are" if all(previews) else "Some of these scores are"
    preview = f"{subject} a PREVIEW at a small budget, not a result." * any(previews)
    return f"{preview} {_describe_missing_jobs(comparisons)}".strip()


def _describe_missing_jobs(comparisons: Iterable[Comparison]) -> str:
    count = sum(row.count_missing_jobs() for each in comparisons for row in each.selected)
    return f"INCOMPLETE: {count:,} job{' has' if count == 1 else 's have'} no scores." * bool(count)


def _describe_tuning(rows: list[Row]) -> str:
    known = [row for row in rows if row.tuning_trials is not None]
    by_count = group_by_key((f"{row.tuning_trials:,}", row.display_name) for row in known)
    if len(by_count) == 1 and len(known) == len(rows):
        return f"Tuning trials: {next(iter(by_count))} for each method."
    parts = [f"{count} for {format_list(names)}" for count, names in by_count.items()]
    parts += ["not recorded for the others"] * (len(known) < len(rows))
    return f"Tuning trials: {'; '.join(parts)}." * bool(known)


def describe_privileges(rows: Iterable[Row]) -> str:
    descriptions = "; ".join(dict.fromkeys(_describe_row(row) for row in rows if row.privileges))
    return f"† Privileged, and never ranked: {descriptions}." if descriptions else ""


def _describe_row(row: Row) -> str:
    return f"{row.title} {format_list(_PRIVILEGES.get(name, name) for name in row.privileges)}"


def describe_aggregate_intervals(comparison: Comparison) -> str:
    """Name the interval method of the aggregates."""
    if all(len(matrix.seeds) < 2 for row in comparison.rows for matrix in row.test.values()):
        return "One seed gives no interval."
    if comparison.interval == "percentile":
        return f"Aggregates have {PERCENTILE}."
    return "Aggregates have Student's 95% intervals over seeds, stratified by family."


def describe_probability_intervals(comparison: Comparison) -> str:
    """Name the interval method of profiles and of the probability of improvement."""
    return PERCENTILE if comparison.interval == "percentile" else "Clopper–Pearson 95% intervals"


def describe_normalization(comparison: Comparison, families: Collection[str] = ()) -> str:
    """Name the anchors of `families`, by default those of the report."""
    scales, get_title = comparison.scales, comparison.settings.get_title
    families = families or comparison.families
    pairs = [(scales[name].origin, get_title(name)) for name in families if name in scales]
    origins = group_by_key(pairs).items()
    if len(origins) == 1 and len(pairs) == len(families):
        return f"Scores use {pairs[0][0]}."
    return " ".join(f"Scores on {format_list(names)} use {origin}." for origin, names in origins)


def _describe_group(comparison: Comparison, group: BudgetGroup) -> str:
    rows = comparison.get_rows(group)
    sizes = [len(matrix.seeds) for row in rows for matrix in row.test.values()]
    seeds = _format_count_range(sizes, "seed")
    prefix = f"({group.label}) " * bool(group.label) + "PREVIEW, not a result. " * group.is_preview
    if not (manifests := group.manifests):
        return f"{prefix}Imported scores: {_describe_import(comparison, group, seeds)}."
    entries = dict(item for manifest in manifests for item in manifest.families.items())
    entries = {family: entry for family, entry in entries.items() if family in comparison.families}
    records = (record for row in rows for jobs in row.records.values() for record in jobs.values())
    trials = {s.trials for record in records for s in record.scores if s.split == "test"}
    trials = trials or {manifest.protocol.test_trials for manifest in manifests}
    get_title = comparison.settings.get_title
    reward_only = [get_title(family) for family, entry in entries.items() if entry.reward_only]
    observable = [
        get_title(family) for family, entry in entries.items() if entry.observable_context
    ]
    protocol = manifests[0].protocol
    splits = group_by_key((entry.split, get_title(family)) for family, entry in entries.items())
    is_validation = any(entry.validation for entry in entries.values())
    details = [
        *_describe_budgets(comparison, group.budgets, rows),
        seeds,
        _describe_physics({entry.physics for entry in entries.values()}),
        f"{_format_count_range([*trials], 'trial')} per test environment",
        *(
            f"{split} split" + f" on {format_list(titles)}" * (len(splits) > 1)
            for split, titles in splits.items()
            if split != "default"
        ),
        "scored on VALIDATION environments" * is_validation,
        f"episodes cut at {protocol.max_steps} steps" * bool(protocol.max_steps),
        "rewards withheld" * (not protocol.rewards_visible),
        f"only the reward varies on {format_list(reward_only)}" * bool(reward_only),
        f"the context is observable on {format_list(observable)}" * bool(observable),
    ]
    suites = format_list(dict.fromkeys(manifest.name for manifest in manifests))
    return f"{prefix}Suite {suites}: {'; '.join(filter(None, details))}."


def _describe_import(comparison: Comparison, group: BudgetGroup, seeds: str) -> str:
    """Only the metadata of an exported run has its budgets and physics."""
    rows = comparison.get_rows(group)
    exports = [source.metadata for source in group.sources if source.metadata]
    methods = {metadata.method for metadata in exports if metadata.budgets}
    if not (known := [row for row in rows if row.method in methods]):
        return f"{seeds}; budget and physics unknown"
    conditions = get_conditions(group)
    physics = {conditions.get(f"physics on {family}", "") for family in comparison.families} - {""}
    details = _describe_budgets(comparison, group.exported_budgets, known)
    details += [seeds, _describe_physics(physics)]
    if unknown := [row.title for row in rows if row not in known]:
        details.append(f"budget and physics unknown for {format_list(unknown)}")
    return "; ".join(details)


def _describe_budgets(comparison: Comparison, budgets: Budgets, rows: list[Row]) -> list[str]:
    descriptions, get_title = [], comparison.settings.get_title
    for per_env in (False, True):
        if not (titles := [row.title for row in rows if ("per_env" in row.privileges) == per_env]):
            continue
        unit = f"steps per environment for {format_list(titles)}" if per_env else "steps"
        by_steps = group_by_key(
            (abbreviate_number(budgets[family, per_env]), get_title(family))
            for family in comparison.families
            if (family, per_env) in budgets
        )
        if by_steps:
            usual = max(by_steps, key=lambda steps: len(by_steps[steps]))
            del by_steps[usual]
            others = "; ".join(f"{n} on {format_list(names)}" for n, names in by_steps.items())
            descriptions.append(f"{usual} {unit}" + f" ({others})" * bool(others))
    return descriptions


def _describe_physics(names: set[str]) -> str:
    titles = {_PHYSICS.get(name, name) for name in names}
    return f"{format_list(sorted(titles - {'native'} or titles))} physics"


def _format_count_range(counts: list[int], noun: str) -> str:
    return f"{format_range(list(map(str, sorted(counts))))} {noun}{'s' * (max(counts) > 1)}"
