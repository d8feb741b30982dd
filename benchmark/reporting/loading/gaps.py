"""Finds the missing seeds of imported scores, which have no manifest to list them."""

from ...core.text_format import format_list
from .model import BudgetGroup, Row, Source

MAX_LISTED_SEEDS = 100
"""More missing seeds on one family are only counted, so that memory stays linear in the input."""
MISSING_CAUSE = "not in the score file"


def mark_imported_gaps(row_sources: dict[Row, list[Source]], notes: list[str]) -> None:
    """An export lists its seeds. Other methods should have their group's highest seed count."""
    rows = [row for row in row_sources if not row.group.manifests]
    longest_seeds: dict[tuple[BudgetGroup, str], list[str]] = {}
    for row in rows:
        for family, matrix in row.test.items():
            key = row.group, family
            longest_seeds[key] = max(longest_seeds.get(key, []), matrix.seeds, key=len)
    for row in rows:
        exports = [source.metadata for source in row_sources[row] if source.metadata]
        scored = {(family, seed) for family, matrix in row.test.items() for seed in matrix.seeds}
        jobs = {job[:2]: job for metadata in exports for job in metadata.unfinished}
        row.missing_jobs += [job for key, job in jobs.items() if key not in scored]
        for family, matrix in row.test.items():
            expected, unlisted_count = longest_seeds[row.group, family], 0
            if exports:
                expected = max((export.seeds.get(family, []) for export in exports), key=len)
                unlisted_count = max(export.unlisted_counts.get(family, 0) for export in exports)
            if (missing_count := len(expected) + unlisted_count - len(matrix.seeds)) <= 0:
                continue
            if unlisted_count or missing_count > MAX_LISTED_SEEDS:
                row.unlisted_counts[family] = missing_count
            else:
                seeds = [seed for seed in expected if (family, seed) not in scored][:missing_count]
                row.missing_jobs += [(family, seed, MISSING_CAUSE) for seed in seeds]
    if previews := format_list(row.key for row in rows if row.group.is_preview):
        notes.insert(0, f"PREVIEW, not a result: {previews} came from a preview's export.")
