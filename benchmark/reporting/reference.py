"""Maintains the shipped reference results: their anchors and their committed reports."""

from itertools import combinations
from pathlib import Path

from ..core.errors import AdaptbenchError
from ..core.text_format import format_count, format_list
from ..storage.output import OutputSummary, write_file, write_output_directory
from .analysis import anchors
from .analysis.comparison import Comparison
from .analysis.ordering import sort_methods
from .analysis.suites import SuiteOptions, compare_suites, select_full_runs
from .loading.delimited import format_csv, read_columns
from .loading.matching import Sources, read_sources
from .loading.merge import merge_sources
from .loading.sources import find_run_directories, read_run
from .rendering.files import (
    build_contents,
    build_suite_contents,
    format_differences,
    render_documents,
    render_statistics,
)
from .settings import ReportSettings

COMMITTED_FIGURES = (
    "aggregates",
    "families",
    "headroom-recovered",
    "efficiency",
    "environments",
    "angles",
    "curves",
    "method",
)
COMMITTED_SETTINGS = ReportSettings(formats=("png",))


def derive_anchors(
    sources: Sources, out: str | Path, *, keep_existing: bool = False
) -> OutputSummary:
    """Write the anchors of `sources` to a CSV file.

    A family is included once all jobs of its anchor methods are finished. Previews are excluded.
    An environment that several runs test gets the highest of their anchors.

    Args:
        sources: Run directories, or `"reference/SUITE"`.
        out: The CSV file to write.
        keep_existing: Keep every row of `out`, and add only the environments that it lacks, so
            that no published score changes.

    Returns:
        The written file, and notes on each run and family.

    Raises:
        AdaptbenchError: If a source is not a run directory, no anchors can be derived, or `out`
            exists and was edited or not written by this function.
    """
    out, notes = Path(out), []
    highest: anchors.KeyedAnchors = {}
    envs: dict[tuple[str, ...], int] = {}
    runs, adds_reference = read_sources(sources)
    if adds_reference:
        raise AdaptbenchError("name the runs to derive anchors from, such as reference/standard")
    for source in runs:
        if not source.manifest:
            raise AdaptbenchError(f"{source.name} is not a run directory: its physics is unknown")
        if source.manifest.preview:
            notes.append(f"{source.name} is a preview, and is left out.")
            continue
        results = merge_sources([source])
        for family, entry in source.manifest.families.items():
            try:
                pairs, methods = anchors.compute_final_anchors(results, family)
            except anchors.NoAnchorsError as error:
                notes.append(f"{source.name} gives no anchors for {family}: {error}.")
                continue
            notes.append(f"{source.name}, {family}: {methods}.")
            for env, (low, high) in pairs.items():
                key = anchors.get_anchor_key(family, entry, int(env))
                other_low, other_high = highest.get(key, (low, high))
                highest[key], envs[key] = (max(low, other_low), max(high, other_high)), int(env)
    if not highest:
        raise AdaptbenchError(" ".join(["no anchors can be derived.", *notes]))
    existing = anchors.read_anchors(out)[1] if out.exists() else {}
    if out.exists() and not existing:
        raise AdaptbenchError(f"{out} holds anchors that were not derived from runs: move it")
    if keep_existing and existing:
        highest |= existing
        envs |= _read_env_indices(out)
        notes.append(f"The anchors of {format_count(len(existing), 'environment')} are kept.")
    keys = sorted(highest, key=lambda key: (key[:-1], envs[key]))
    rows = [(*key, envs[key], *highest[key]) for key in keys]
    write_file(out, format_csv((*anchors.KEY_COLUMNS, "env", "low", "high"), rows), "anchors")
    families = format_list(sorted({key[0] for key in highest}))
    summary = f"Anchors of {format_count(len(highest), 'environment')} of {families}: {out}"
    return OutputSummary([out], summary, notes)


def _read_env_indices(path: Path) -> dict[tuple[str, ...], int]:
    csv_file = read_columns(path, (*anchors.KEY_COLUMNS, "env"))
    keys = zip(*map(csv_file.parse_distinct_names, anchors.KEY_COLUMNS), strict=True)
    return dict(zip(keys, map(int, csv_file.parse_numbers("env")[0]), strict=True))


def rebuild_reference(
    root: str | Path = "results/reference", *, figures: bool = True
) -> OutputSummary:
    """Write `ROOT/SUITE/report/` for each run directory in `root`, and `ROOT/report/` across them.

    These reports are committed, so they omit `index.html`, PDFs and the figures that are not in
    `COMMITTED_FIGURES`. A suite's adds `pairs.csv`, the differences between all pairs of methods.

    Args:
        root: A directory with run directories and their `anchors.csv`.
        figures: Whether to render figures.

    Returns:
        The written files, and notes on missing or excluded scores.

    Raises:
        AdaptbenchError: If `root` has no run directory, or an edited file would be overwritten.
    """
    root, files, notes = Path(root), [], []
    if not (directories := find_run_directories(root)):
        raise AdaptbenchError(f"there is no run directory in {root}")
    runs, frozen_path = list(map(read_run, directories)), root / "anchors.csv"
    for directory, run in zip(directories, runs, strict=True):
        if not run.scores:
            notes.append(f"{directory.name}: no job has finished, so it has no report.")
            continue
        results = merge_sources([run])
        comparison = Comparison(results, frozen_path=frozen_path, settings=COMMITTED_SETTINGS)
        pairs = format_differences(comparison, combinations(comparison.rows, 2))
        sort_methods(comparison)
        contents = build_contents(comparison, COMMITTED_FIGURES if figures else ())
        outputs = render_documents(contents, COMMITTED_SETTINGS) | render_statistics(comparison)
        outputs["pairs.csv"] = pairs
        files += write_output_directory(directory / "report", outputs, "report")
        notes += [f"{directory.name}: {note}" for note in contents.notes]
    if comparisons := compare_suites(select_full_runs(runs), SuiteOptions(frozen_path=frozen_path)):
        outputs = render_documents(build_suite_contents(comparisons, []), COMMITTED_SETTINGS)
        files += write_output_directory(root / "report", outputs, "report")
    summary = f"Wrote {format_count(len(files), 'file')} under {root}"
    return OutputSummary(files, summary, notes)
