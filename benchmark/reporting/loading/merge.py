"""Merges sources into the rows of a report, with notes on missing scores."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np

from ...core.errors import AdaptbenchError
from ...core.text_format import abbreviate_number, format_count, format_list, format_range
from ...storage.records import FamilyEntry, MethodEntry
from . import model
from .gaps import mark_imported_gaps
from .imported_curves import attach_curves, describe_unequal_lengths
from .job_records import attach_records, load_records
from .matching import Names, Sources, budgets_match, get_budgets, select_sources, to_name_list
from .model import ALL_ENVS, BudgetGroup, Results, Returns, Row, ScoreMatrix, Source, get_sort_key

MAX_SEED_NOTES = 10
"""The maximum number of notes on individual incomplete seeds, per method and family."""

RowSources = dict[Row, list[Source]]


def load_results(sources: Sources, families: Names = None, include_stale: bool = False) -> Results:
    """Read `sources`, check that they are comparable, and merge their scores on `families`."""
    selected, notes = select_sources(sources, to_name_list(families))
    results = merge_sources(selected, include_stale)
    results.notes[:0] = notes
    return results


def merge_sources(sources: list[Source], include_stale: bool = False) -> Results:
    notes: list[str] = []
    sources = [load_records(source, include_stale, notes) for source in sources]
    families: dict[str, FamilyEntry | None] = {}
    for source in sources:
        for family in source.families:
            entry = source.manifest.families[family] if source.manifest else None
            families[family] = families.get(family) or entry
    methods = {method for source in sources for method in source.methods}
    model.check_name_counts(len(methods), len(families))

    row_sources: RowSources = {}
    for group in _group_by_budget(sources):
        row_sources |= _create_rows(group)
    envs = _collect_environments(families, sources)
    for row in row_sources:
        pooled = _pool_returns(row, row_sources[row])
        by_family = {family: pooled[family] for family in families if family in pooled}
        runs = {(name, key[2]) for name in by_family for key in pooled[name] if key[0] == "test"}
        model.check_run_count(len(runs), row.key)
        for (family, returns), split in product(by_family.items(), ("test", "train")):
            split_envs = envs.get((family, split), [])
            if matrix := _build_matrix(row, family, split, returns, split_envs, notes):
                (row.test if split == "test" else row.train)[family] = matrix
        attach_records(row, row_sources[row], notes)
        attach_curves(row, row_sources[row])
    mark_imported_gaps(row_sources, notes)
    notes += describe_unequal_lengths(list(row_sources))
    return Results(list(row_sources), families, notes)


def _group_by_budget(sources: list[Source]) -> list[BudgetGroup]:
    groups: list[BudgetGroup] = []
    # Score files of unknown budget are ranked with exported ones, if those have one budget.
    exported = [source.exported_budgets for source in sources if source.metadata]
    is_one_budget = exported and all(budgets_match(exported[0], other) for other in exported)
    assumed = exported[0] if is_one_budget else {}
    for source in sorted(sources, key=lambda source: source.shipped):
        run_budgets = get_budgets(source)
        imported = source.exported_budgets if source.manifest or source.metadata else assumed
        for group in groups:
            pairs = (group.budgets, run_budgets), (group.exported_budgets, imported)
            # Shipped suites with different families have unrelated budgets and options.
            is_other_suite = group.sources[0].shipped and not group.budgets.keys() & run_budgets
            if all(budgets_match(*pair) for pair in pairs) and not is_other_suite:
                break
        else:
            groups.append(group := BudgetGroup([], {}))
        group.sources.append(source)
        group.budgets |= run_budgets
        group.exported_budgets |= imported
    if len(groups) > 1:
        labels = [_format_budget_label(group, groups) for group in groups]
        for number, (group, label) in enumerate(zip(groups, labels, strict=True), 1):
            group.label = label if labels.count(label) == 1 else f"{label}, group {number}"
    return groups


def _format_budget_label(group: BudgetGroup, groups: list[BudgetGroup]) -> str:
    known_budgets = group.budgets or group.exported_budgets
    shared = [steps for (_, per_env), steps in known_budgets.items() if not per_env]
    steps = sorted(shared or known_budgets.values())
    if not group.budgets and (not steps or sum(not other.budgets for other in groups) == 1):
        return "imported"
    is_beside_run = not group.budgets and any(other.budgets for other in groups)
    return "imported, " * is_beside_run + format_range(list(map(abbreviate_number, steps)))


def _create_rows(group: BudgetGroup) -> RowSources:
    """A shipped method is never pooled with one of the same name, whose code may differ."""
    row_sources: RowSources = {}
    # A method entry in one score file applies to the other score files of the group.
    declared = dict(item for source in group.sources for item in source.entries.items())
    for source in group.sources:
        entries = source.manifest.methods if source.manifest else declared | source.entries
        tag = source.metadata.tag if source.metadata else ""
        for method in source.methods:
            entry = entries.get(method) or MethodEntry(name=method, title=method, privileges=[])
            row = Row(method, entry.name, entry.title, tuple(entry.privileges), group, tag)
            row.tuning_trials = entry.tuning_trials
            duplicates = [other for other in row_sources if other.method == method]
            duplicates = [other for other in duplicates if source.shipped or other.tag == tag]
            if not (first := next(iter(duplicates), None)):
                row_sources[row] = [source]
            elif source.shipped:
                others = (other for duplicate in duplicates for other in row_sources[duplicate])
                if not any(_contains_scores(other, source, method) for other in others):
                    row.tag = source.name
                    row_sources[row] = [source]
            elif first.name == row.name and set(first.privileges) == set(row.privileges):
                row_sources[first].append(source)
                counts = [n for n in (first.tuning_trials, row.tuning_trials) if n is not None]
                first.tuning_trials = max(counts, default=None)
            else:
                names = f"{row_sources[first][0].name} and {source.name}"
                cause = "its plugin or privileges differ. Give one another label."
                raise AdaptbenchError(f"{method!r} is not the same method in {names}: {cause}")
    titles = [(row.title, row.tag) for row in row_sources]
    for row in row_sources:
        if titles.count((row.title, row.tag)) > 1:
            row.title = row.method
    return row_sources


def _contains_scores(source: Source, other: Source, method: str) -> bool:
    """Whether `source` already has every score that `other` has for `method`."""
    return all(
        returns.items() <= source.scores.get(key, {}).items()
        for key, returns in other.scores.items()
        if key[0] == method
    )


def _pool_returns(row: Row, sources: list[Source]) -> dict[str, Returns]:
    pooled: dict[str, Returns] = {}
    for source in sources:
        for pair, new in source.scores.items():
            method, family = pair
            if method != row.method or (old := pooled.setdefault(family, new)) is new:
                continue
            if conflicts := sorted(key for key in old.keys() & new.keys() if old[key] != new[key]):
                key = conflicts[0]
                first = next(other for other in sources if key in other.scores.get(pair, {}))
                raise AdaptbenchError(
                    f"{model.describe_score(row.method, family, key)} has the return {old[key]} in "
                    f"{first.name} but {new[key]} in {source.name} "
                    f"({format_count(len(conflicts), 'conflict')} on this family). "
                    "Leave one out, or give one another label."
                )
            pooled[family] = old | new
    return pooled


def _collect_environments(
    families: dict[str, FamilyEntry | None], sources: list[Source]
) -> dict[tuple[str, str], list[str]]:
    """Return environments by (family, split): the manifest's, or else those in any score file."""
    scored_envs: dict[tuple[str, str], set[str]] = {}
    for source in sources:
        for (_, family), returns in source.scores.items():
            for split in {key[0] for key in returns}:
                envs = scored_envs.setdefault((family, split), set())
                envs.update(key[1] for key in returns if key[0] == split)
    for (family, split), envs in scored_envs.items():
        if entry := families[family]:
            known = set(map(str, entry.test if split == "test" else entry.train))
            if unknown := envs - known - {ALL_ENVS}:
                message = f"{family} has no {split} environment {min(unknown)!r}: they are "
                raise AdaptbenchError(message + format_list(sorted(known, key=get_sort_key), 20))
            envs |= known
    return {key: sorted(envs - {ALL_ENVS}, key=get_sort_key) for key, envs in scored_envs.items()}


def _build_matrix(
    row: Row, family: str, split: str, returns: Returns, envs: list[str], notes: list[str]
) -> ScoreMatrix | None:
    """An incomplete seed is excluded, since its mean would be over other environments."""
    keys = [key for key in returns if key[0] == split]
    scored_envs = {key[1] for key in keys}
    if scored_envs == {ALL_ENVS}:
        envs = [ALL_ENVS]
    elif ALL_ENVS in scored_envs:
        message = f"{row.key!r} has scores on {family!r}"
        raise AdaptbenchError(f"{message} both by environment and for the whole family")
    episodes = sorted({key[3] for key in keys})
    cell_counts, full_count = Counter(key[2] for key in keys), len(envs) * len(episodes)
    seeds, incomplete = list[str](), list[str]()
    for seed in sorted(cell_counts, key=get_sort_key):
        (seeds if cell_counts[seed] == full_count else incomplete).append(seed)

    def iterate_keys(seed: str) -> Iterator[model.ScoreKey]:
        return ((split, env, seed, episode) for env in envs for episode in episodes)

    for seed in incomplete[:MAX_SEED_NOTES]:
        key = next(key for key in iterate_keys(seed) if key not in returns)
        message = f"There is no score for {model.describe_score(row.key, family, key)}"
        if other_count := full_count - cell_counts[seed] - 1:
            message += f", nor for {format_count(other_count, 'other cell')}"
        notes.append(f"{message}, so that seed's {split} scores are left out.")
    if others := incomplete[MAX_SEED_NOTES:]:
        seed_count = format_count(len(others), "more seed")
        message = f"{row.key!r} on {family!r} lacks {split} scores in {seed_count}"
        notes.append(f"{message}, which are left out too.")
    if not seeds:
        return None
    values = np.fromiter((returns[key] for seed in seeds for key in iterate_keys(seed)), float)
    return ScoreMatrix(seeds, envs, episodes, values.reshape(len(seeds), len(envs), -1))
