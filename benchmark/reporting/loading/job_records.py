"""Reads job records, to exclude stale scores and to check that pooled jobs ran one method."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import AdaptbenchError
from ...core.flatten import flatten_table
from ...core.text_format import format_list
from ...storage.layout import RECORD_FILE
from ...storage.migrations import read_record
from ...storage.records import JobEntry, JobRecord
from .model import Row, Source

STALE_TAG = "stale"


def load_records(source: Source, include_stale: bool, notes: list[str]) -> Source:
    """Add the records to `source`, and drop the scores of jobs whose files have changed."""
    if source.manifest is None:
        return source
    jobs, records, scores = [], {}, dict(source.scores)
    changed_files: dict[str, set[str]] = {}
    for job in source.manifest.jobs:
        record = read_record(source.path / job.path) if job.status == "done" else None
        if record is not None:
            records[job.path] = record
            if changed := record.dependencies.find_changed_files(ignore_missing=True):
                changed_files.setdefault(job.method, set()).update(changed)
                if not include_stale:
                    job = job.model_copy(update={"status": "stale", "error": "a file changed"})
                    returns = scores.get((job.method, job.family), {})
                    kept = {key: value for key, value in returns.items() if key[2] != str(job.seed)}
                    scores[job.method, job.family] = kept
        jobs.append(job)
    for method, files in changed_files.items():
        notes.append(
            f"The source or data of {method!r} changed after {source.name} was run "
            f"({format_list(sorted(Path(file).name for file in files))}). Run it again"
            + ("." if include_stale else ", or pass --include-stale to show the old scores.")
        )
    return replace(
        source,
        scores={key: returns for key, returns in scores.items() if returns},
        manifest=source.manifest.model_copy(update={"jobs": jobs}),
        records=records,
        stale_methods=frozenset(changed_files if include_stale else ()),
    )


def attach_records(row: Row, sources: list[Source], notes: list[str]) -> None:
    """Set the records and missing jobs of `row`. Raises if their code or options differ."""
    finished: list[tuple[Source, JobEntry, JobRecord]] = []
    for source in sources:
        for job in source.manifest.jobs if source.manifest else []:
            if job.method != row.method:
                continue
            seed, matrix = str(job.seed), row.test.get(job.family)
            if not matrix or seed not in matrix.seeds:
                row.missing_jobs.append((job.family, seed, _describe_status(job)))
            elif job.status == "done" and (record := source.records.get(job.path)):
                row.records.setdefault(job.family, {})[seed] = record
                finished.append((source, job, record))
            elif job.status == "done":
                notes.append(
                    f"{job.path}/{RECORD_FILE} cannot be read, so that job's costs, learning curve "
                    "and diagnostics are left out."
                )
    _check_same_method(row, finished)
    if any(row.method in source.stale_methods for source in sources):
        row.tag = ", ".join(filter(None, (row.tag, STALE_TAG)))


def _describe_status(job: JobEntry) -> str:
    lines = (line.strip() for line in (job.error or "").splitlines())
    cause = next(filter(None, lines), "no cause is recorded")
    return {"pending": "pending", "done": "no scores"}.get(
        job.status, f"{job.status}: {cause:.200}"
    )


def _check_same_method(row: Row, finished: list[tuple[Source, JobEntry, JobRecord]]) -> None:
    first_seen: dict[tuple[str, ...], tuple[str, str]] = {}
    options: dict[str, dict[str, Any]] = {}
    # A record that predates an option had its default, and so differs from one that sets it.
    set_names = (name for *_, r in finished if r.format > 1 for name in r.inputs.get("options", ()))
    unset_options = dict.fromkeys(set_names, "default")
    for source, job, record in finished:
        identity = _get_code_identity(record)
        for name, value in (unset_options | record.options).items():
            identity[f"options ({name})", job.family] = value
            options.setdefault(name, {})[job.family] = value
        for key, value in identity.items():
            location = f"{source.name} on {job.family}"
            first_value, first_location = first_seen.setdefault(key, (repr(value), location))
            if first_value != repr(value):
                raise AdaptbenchError(
                    f"{row.method!r} has other {key[0]} in {location} than in {first_location}, "
                    "so their scores cannot be pooled. Give one another label."
                )

    varying = {name: values for name, values in options.items() if _values_differ(values.values())}
    suites = {source.name: source.manifest.suite for source, _, _ in finished if source.manifest}
    if varying and not any(_declares_options(suite, row, varying) for suite in suites.values()):
        raise AdaptbenchError(
            f"{row.method!r} has options that differ between families ({format_list(varying)}) in "
            f"{format_list(suites)}, and no one suite declares them, so their scores cannot be "
            "pooled. Set them in a suite's family tables, or give each setting its own label."
        )


def _get_code_identity(record: JobRecord) -> dict[tuple[str, ...], Any]:
    """Return what identifies the job's code. Format 1 stores no versions: all were 1."""
    versions = record.inputs.get("components", {})
    if "<plugin>" not in record.fingerprints:
        versions = versions | {"method": record.inputs.get("version", 1)}
    identity: dict[tuple[str, ...], Any] = {
        ("source code",): sorted(record.fingerprints.items()),
        ("versions",): sorted(item for item in versions.items() if item[1] != 1),
    }
    if root := record.dependencies.roots.get("method"):
        for path, checksum in record.dependencies.files.items():
            if Path(path).is_relative_to(root):
                identity[f"source or data ({Path(path).relative_to(root)})",] = checksum
    return identity


def _declares_options(suite: dict[str, Any], row: Row, varying: dict[str, dict[str, Any]]) -> bool:
    """Whether `suite` gives each option of `varying` its value on each family."""
    for name, values in varying.items():
        defaults = []
        for family, value in values.items():
            declared = _get_declared_options(suite, row, family)
            if name not in declared:
                defaults.append(value)
            elif value != declared[name] and str(value) != str(declared[name]):
                return False
        if _values_differ(defaults):
            return False
    return True


def _get_declared_options(suite: dict[str, Any], row: Row, family: str) -> dict[str, Any]:
    declared: dict[str, Any] = {}
    for target in (row.name, row.method):
        for table in (suite, suite.get("family", {}).get(family, {})):
            declared |= flatten_table(table.get("options", {}).get(target, {}))
    return declared


def _values_differ(values: Iterable[Any]) -> bool:
    return len(set(map(repr, values))) > 1
