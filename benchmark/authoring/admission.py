"""Runs the jobs that the admission rule needs, and applies it to each family."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from ..core.errors import AdaptbenchError
from ..pipeline import run
from ..runner.selection import select_plugins
from ..storage.layout import get_directory_name
from ..storage.migrations import read_manifest, read_record
from ..storage.records import Manifest
from ..suites.flags import PluginReferences, normalize_references
from ..suites.loading import load_suite
from ..suites.schema import FIRST_VALIDATION_SEED
from .admission_rule import (
    ADMISSION_METHODS,
    SEED_COUNT,
    TABLE_HEADER,
    Admission,
    evaluate_admission,
)

SEEDS = range(FIRST_VALIDATION_SEED, FIRST_VALIDATION_SEED + SEED_COUNT)


@dataclass(frozen=True)
class AdmissionResult:
    """The outcome of `check_admission`. `str` formats it as a table.

    Attributes:
        out: The absolute path of the run directory.
        families: The outcome for each family, by name.
        failed: One message for each failed job, and for each family that could not be loaded.
        preview: Whether the suite is a preview, or `budget` is below the suite's.
    """

    out: Path
    families: dict[str, Admission]
    failed: list[str]
    preview: bool

    @property
    def passed(self) -> bool:
        """Whether every requested family is admitted."""
        return not self.failed and not any(each.failures for each in self.families.values())

    def __str__(self) -> str:
        rows = [
            TABLE_HEADER,
            *([name, *each.format_cells()] for name, each in self.families.items()),
        ]
        name_width, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join(
                [name.ljust(name_width), *map(str.rjust, cells, widths, strict=True), verdict]
            )
            for name, *cells, verdict in rows
        ]
        note = "Preview: at a reduced budget, these verdicts are not reliable."
        return "\n".join(lines + [note] * self.preview)


def check_admission(
    suite: str | Path = "core",
    *,
    families: PluginReferences | None = None,
    budget: float | str | None = None,
    set: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
) -> AdmissionResult:
    """Measure whether adaptation pays in each family, on the validation split.

    Runs `random`, `zero`, `ppo-all`, `ppo-oracle` and `ppo-env` with seeds 100 to 102, and never
    builds a test environment. Calling it again resumes, as `run` does.

    Args:
        suite: A built-in suite or a TOML file, which gives the budgets, physics and options.
        families: Family names or family files: one, or a list. The default is the suite's.
        budget: Training steps for each job. `ppo-env` divides them among the environments.
        set: Option values by `"METHOD.OPTION"`, such as `{"ppo-oracle.mixing": 0.7}`.
        out: The run directory. The default is `results/SUITE-admission`.
        workers: The number of cores to use. The default is all that are available.

    Returns:
        Each family's statistics and failed criteria. A failed job fails its family.

    Raises:
        AdaptbenchError: In the same cases as `run`.
    """
    loaded_suite = load_suite(suite)
    result = run(
        suite,
        methods=ADMISSION_METHODS,
        families=families,
        seeds=list(SEEDS),
        budget=budget,
        set=set,
        split="validation",
        out=out or f"results/{get_directory_name(loaded_suite.name)}-admission",
        workers=workers,
        report=False,
    )
    if (manifest := read_manifest(result.out)) is None:
        raise AdaptbenchError(f"{result.out} lost its manifest; the same command restores it")
    # The manifest may also list the families of earlier calls.
    selection = select_plugins(loaded_suite, ADMISSION_METHODS, normalize_references(families))
    admissions = {
        family.name: evaluate_admission(_read_returns(result.out, manifest, family.name))
        for family in selection.families
    }
    return AdmissionResult(result.out, admissions, result.failed, manifest.preview)


def _read_returns(run_directory: Path, manifest: Manifest, family: str) -> dict[str, list[float]]:
    """Return each method's mean episode-1 validation return, for each of `SEEDS` that finished."""
    returns: dict[str, list[float]] = {}
    for job in manifest.jobs:
        is_used = job.family == family and job.seed in SEEDS and job.status == "done"
        if is_used and (record := read_record(run_directory / job.path)):
            values = [score.returns[0] for score in record.scores if score.split == "test"]
            returns.setdefault(job.method, []).append(fmean(values))
    return returns
