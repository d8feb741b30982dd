"""Resolves source names, and decides which sources are comparable in one report."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import resources
from itertools import combinations
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ...core.errors import AdaptbenchError, create_unknown_name_error
from ...core.text_format import format_list
from ...storage.records import FamilyEntry, Manifest, MethodEntry
from .model import BudgetGroup, Budgets, Source
from .sources import filter_families, find_run_directories, read_run, read_source

REFERENCE = "reference"
MAIN_SUITE = "standard"

Sources = str | Path | Sequence[str | Path]
Names = str | Sequence[str] | None


def to_name_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def get_reference_root() -> Path:
    return Path(str(resources.files("adaptbench.reference")))


def read_sources(names: Sources, check_limits: bool = True) -> tuple[list[Source], bool]:
    """Return the named sources, and whether `names` has `reference` without a suite.

    A directory named `reference` must be given as `./reference`, or as a `Path`.
    """
    names = [names] if isinstance(names, str | Path) else list(names)
    if not names:
        raise AdaptbenchError("name at least one run directory or score file")
    sources: dict[Path, Source] = {}
    adds_reference = False
    for name in names:
        prefix, _, suite = str(name).rstrip("/").partition("/")
        if prefix != REFERENCE or (isinstance(name, Path) and name.exists()):
            loaded = read_source(Path(name), check_limits)
        elif not suite:
            loaded, adds_reference = [], True
        elif suite in (suites := _list_shipped_suites()):
            loaded = [_read_shipped_run(suite)]
        elif Path(name).exists():
            loaded = read_source(Path(name), check_limits)
        else:
            raise create_unknown_name_error("reference suite", suite, suites)
        for source in loaded:
            sources.setdefault(source.path.resolve(), source)
    return list(sources.values()), adds_reference


def select_sources(names: Sources, families: list[str]) -> tuple[list[Source], list[str]]:
    """Return the sources, filtered to `families`, and notes on unmatched reference results."""
    sources, adds_reference = read_sources(names, check_limits=not families)
    sources = _add_builtin_privileges(sources)
    shipped = list(map(_read_shipped_run, _list_shipped_suites())) if adds_reference else []
    if not sources:
        if not shipped:
            raise AdaptbenchError("this installation ships no reference results")
        sources = [max(shipped, key=lambda run: len(set(run.families) & set(families)))]
        adds_reference = False
    if families:
        known_families = {family for source in sources for family in source.families}
        families = [name if name in known_families else normalize("NFC", name) for name in families]
        for family in families:
            if family not in known_families:
                raise create_unknown_name_error("family", family, known_families)
        sources = [filter_families(source, set(families)) for source in sources]
        sources = [source for source in sources if source.families]
    for a, b in combinations(sources, 2):
        if reason := find_mismatch(a, b):
            message = f"{a.name} and {b.name} cannot share a report: {reason}."
            raise AdaptbenchError(f"{message} Report on them separately, or --by-suite.")
    return _add_reference(sources, shipped) if adds_reference else (sources, [])


def find_mismatch(a: Source, b: Source) -> str | None:
    """Return the reason that the scores of `a` and `b` are not comparable, or None."""
    if a.metadata and b.metadata:
        return _describe_difference(a.metadata.conditions, b.metadata.conditions)
    if not a.manifest or not b.manifest:
        return None
    for family, entry in a.manifest.families.items():
        if not (other := b.manifest.families.get(family)):
            continue
        if reason := _describe_difference(*map(_get_family_conditions, (entry, other))):
            return f"on {family} {reason}"
        contexts = entry.contexts, other.contexts
        if np.shape(entry.contexts) != np.shape(other.contexts) or not np.allclose(*contexts):
            return f"on {family} they differ in their contexts"
        if len({entry.model_checksum, other.model_checksum} - {None}) > 1:
            return f"on {family} they differ in their MuJoCo models"
    physics_a, physics_b = (
        {entry.physics for entry in manifest.families.values()} - {"native"}
        for manifest in (a.manifest, b.manifest)
    )
    if physics_a and physics_b and not physics_a & physics_b:
        values = [format_list(sorted(physics)) for physics in (physics_a, physics_b)]
        return f"they differ in physics ({' against '.join(values)})"
    return _describe_difference(*map(_get_protocol_conditions, (a.manifest, b.manifest)))


def get_conditions(group: BudgetGroup) -> dict[str, str]:
    """Return what `find_mismatch` compares, as strings that an export can store."""
    conditions: dict[str, object] = {}
    for source in group.sources:
        if source.metadata:
            conditions |= source.metadata.conditions
        if manifest := source.manifest:
            conditions |= _get_protocol_conditions(manifest)
            for family, entry in manifest.families.items():
                for key, value in _get_family_conditions(entry).items():
                    conditions[f"{key} on {family}"] = value
    return {key: str(value) for key, value in conditions.items()}


def _add_builtin_privileges(sources: list[Source]) -> list[Source]:
    """An imported method with a built-in's name or title has its privileges, unless stated."""
    if all(source.manifest for source in sources):
        return sources
    manifests = (
        Manifest.model_validate_json((directory / "manifest.json").read_bytes())
        for directory in find_run_directories(get_reference_root())
    )
    privileges = {
        _simplify_name(name): entry.privileges
        for manifest in manifests
        for entry in manifest.methods.values()
        for name in (entry.name, entry.title)
    }

    def add_entries(source: Source) -> Source:
        entries = {
            method: MethodEntry(name=method, title=method, privileges=builtin_privileges)
            for method in source.methods
            if (builtin_privileges := privileges.get(_simplify_name(method)))
        }
        return replace(source, entries=entries | source.entries)

    return [source if source.manifest else add_entries(source) for source in sources]


def _simplify_name(name: str) -> str:
    """ "PPOenv† (4.5M)" and "ppo-env" both give "ppoenv"."""
    return re.sub(r"[\W_]", "", name.partition(" (")[0]).casefold()


def get_budgets(source: Source) -> Budgets:
    """A budget that none of the source's methods uses is omitted."""
    if not source.manifest:
        return {}
    kinds = {"per_env" in method.privileges for method in source.manifest.methods.values()}
    return {
        (family, per_env): entry.per_env_budget if per_env else entry.budget
        for family, entry in source.manifest.families.items()
        for per_env in sorted(kinds)
    }


def budgets_match(a: Budgets, b: Budgets) -> bool:
    """Whether `a` and `b` are equal on their common keys, and both known or both unknown."""
    return bool(a) == bool(b) and all(a[key] == b[key] for key in a.keys() & b.keys())


def _add_reference(sources: list[Source], shipped: list[Source]) -> tuple[list[Source], list[str]]:
    """Add each shipped run, filtered to the families where it is comparable with `sources`.

    Of the runs that have a family at one budget, only one is added: that of a source's suite, or
    else the one that has the most families of `sources`.
    """
    selected = list(sources)
    families = dict.fromkeys(family for source in sources for family in source.families)
    suite_names = {source.manifest.name for source in sources if source.manifest}
    loaded_paths, matched = {source.path.resolve() for source in sources}, set()
    budgets = {item for source in sources for item in get_budgets(source).items()}
    added: set[tuple[str, int]] = set()
    reasons: dict[str, str] = {}

    def get_priority(run: Source) -> tuple[bool, int]:
        return run.path.name in suite_names, len(families.keys() & run.families)

    for run in sorted(shipped, key=get_priority, reverse=True):
        matches, run_budgets = set(), get_budgets(run)
        for family in families.keys() & {family for _, family in run.scores}:
            subset = filter_families(run, {family})
            mismatches = [reason for other in selected if (reason := find_mismatch(other, subset))]
            # A shipped preview is added only if a source has the same budget.
            has_same_budget = not budgets.isdisjoint(get_budgets(subset).items())
            if run.manifest and run.manifest.preview and not has_same_budget:
                mismatches.append("a preview, they differ in budget")
            if mismatches:
                reasons.setdefault(family, f"against {run.name}, {mismatches[0]}")
            elif (key := (family, run_budgets.get((family, False), 0))) not in added:
                added.add(key)
                matches.add(family)
        matched |= matches
        if matches and run.path.resolve() not in loaded_paths:
            selected.append(filter_families(run, matches))
    return selected, [
        f"No reference result matches {family}: {reasons.get(family, 'none is shipped')}."
        for family in families
        if family not in matched
    ]


def _list_shipped_suites() -> list[str]:
    names = [directory.name for directory in find_run_directories(get_reference_root())]
    return sorted(names, key=lambda name: name != MAIN_SUITE)


def _read_shipped_run(suite: str) -> Source:
    source = read_run(get_reference_root() / suite)
    return replace(source, name=f"{REFERENCE}/{suite}", shipped=True)


def _get_family_conditions(entry: FamilyEntry) -> dict[str, object]:
    return {
        "family version": entry.version,
        "physics": entry.physics,
        "split": entry.split + " (validation)" * entry.validation,
        "the protocol's episode length": entry.horizon,
        "test environments": entry.test,
        "training environments": entry.train,
    }


def _get_protocol_conditions(manifest: Manifest) -> dict[str, object]:
    """The trial count is omitted: it affects a score's variance, not its expectation."""
    entries = manifest.families.values()
    return {
        "protocol version": manifest.protocol_version,
        "the protocol's episodes in a trial": manifest.protocol.episodes,
        "the protocol's rewards_visible": manifest.protocol.rewards_visible,
        "the protocol's max_steps": manifest.protocol.max_steps,
        "the use of a validation split": any(entry.validation for entry in entries),
    }


def _describe_difference(a: Mapping[str, object], b: Mapping[str, object]) -> str | None:
    for key in a:
        if key in b and a[key] != b[key]:
            return f"they differ in {key} ({a[key]!s:.60} against {b[key]!s:.60})"
    return None
