"""The tuning directory.

tuning.json     a `TuningState`: each trial's options, written before its jobs start
trials/         the jobs and the stage cache, as in a run directory
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..core.checksums import compute_path_checksum
from ..core.errors import AdaptbenchError
from ..runner.job import Job
from ..runner.store import get_stale_reason
from ..storage import run_directory
from ..storage.files import write_atomic
from ..storage.layout import RECORD_FILE, STAGES_DIRECTORY
from ..storage.migrations import read_record
from ..storage.records import JobEntry, JobRecord, StoredModel

STATE_FILE, LOCK_FILE, TRIALS_DIRECTORY = "tuning.json", "tune.lock", "trials"


class TrialState(StoredModel):
    options: dict[str, Any]
    """The values that replace the suite's, by dotted name. Empty for trial 0."""
    error: str | None = None
    """Set if the trial failed in a way that running it again would repeat."""


class StudyState(StoredModel):
    settings: dict[str, Any]
    trials: list[TrialState] = Field(default_factory=list)
    has_scores: bool = False

    def check_settings(self, settings: dict[str, Any], label: str, out: Path) -> None:
        for name, value in settings.items():
            if (old := json.dumps(self.settings.get(name))) != (new := json.dumps(value)):
                raise create_conflict_error(out, label, f"the {name} changed ({old} -> {new})")


class TuningState(StoredModel):
    tuning_format: Literal[1]
    studies: dict[str, StudyState]
    """By label."""


def create_conflict_error(out: Path, label: str, reason: str) -> AdaptbenchError:
    return AdaptbenchError(
        f"{out} has results of {label} that new trials could not be compared with: {reason}. "
        "Undo the change, or choose another --out"
    )


def read_state(out: Path) -> TuningState:
    """Read tuning.json. A study with no score has nothing to preserve, so it is omitted."""
    if not (out / STATE_FILE).exists():
        if any(path.name != LOCK_FILE for path in out.glob("[!.]*")):
            raise AdaptbenchError(
                f"{out} is neither empty nor a tuning directory: choose another --out"
            )
        return TuningState(tuning_format=1, studies={})
    try:
        state = TuningState.model_validate_json((out / STATE_FILE).read_bytes())
    except ValueError:
        raise AdaptbenchError(
            f"{out / STATE_FILE} is damaged, or not from this version of adaptbench: choose "
            "another --out"
        ) from None
    state.studies = {label: study for label, study in state.studies.items() if study.has_scores}
    return state


def write_state(out: Path, state: TuningState) -> None:
    write_atomic(out / STATE_FILE, state.model_dump_json(indent=1) + "\n")


@contextmanager
def lock_tuning_directory(out: Path) -> Iterator[None]:
    read_state(out)  # rejects a user's directory before the lock file is created in it
    with run_directory.lock_directory(out, LOCK_FILE):
        for directory in (out, out / TRIALS_DIRECTORY / STAGES_DIRECTORY):
            run_directory.remove_partial_files(directory)
        yield


class JobResults:
    """The outcomes of the jobs under `root`, each of which runs at most once.

    Attributes:
        returns: The validation returns, of shape (envs, episodes), by job path.
        errors: The message of each failed job, by job path.
        stale_reasons: Why the stored record of a requested job is invalid, by the job's label.
        reused_count: The number of requested jobs whose stored records were valid.
        pending_jobs: The requested jobs that have no result and were not yet taken.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.returns: dict[str, np.ndarray] = {}
        self.errors: dict[str, str] = {}
        self.stale_reasons: dict[str, str] = {}
        self.reused_count = 0
        self.pending_jobs: list[Job] = []
        self._requested_paths: set[str] = set()
        self._files: set[tuple[str, str | None]] = set()

    def request_jobs(self, jobs: Iterable[Job]) -> None:
        """Load each job's stored result, or add the job to `pending_jobs`. Writes nothing."""
        for job in jobs:
            if job.path in self._requested_paths:
                continue
            self._requested_paths.add(job.path)
            record = read_record(self.root / job.path)
            if record is not None and not (reason := get_stale_reason(record, job)):
                self._add_record(job, record)
                self.reused_count += 1
                continue
            if record is not None:
                self.stale_reasons[job.label] = reason
            self.pending_jobs.append(job)

    def take_pending_jobs(self) -> list[Job]:
        """Empty `pending_jobs`, and archive the invalid records that those jobs will replace."""
        jobs, self.pending_jobs = self.pending_jobs, []
        for job in jobs:
            if (self.root / job.path / RECORD_FILE).exists():
                run_directory.supersede_job(self.root, job.entry, "stale")
        return jobs

    def finish_job(self, job: Job, error_message: str) -> float | None:
        """Store the outcome of a job that exited, and return its duration in seconds."""
        record = read_record(self.root / job.path)
        if record is None:
            self.errors[job.path] = error_message
        else:
            self._add_record(job, record)
        return record.seconds if record else None

    def get_entry(self, job: Job) -> JobEntry:
        """Return the entry of a job that has finished."""
        entry = job.entry
        entry.error = self.errors.get(job.path)
        entry.status = "done" if entry.error is None else "failed"
        return entry

    def find_changed_files(self) -> list[str]:
        """Return the source and data files that have changed since a finished job read them."""
        paths = {path for path, checksum in self._files if compute_path_checksum(path) != checksum}
        return sorted(paths)

    def has_finished(self, jobs: Iterable[Job]) -> bool:
        return all(job.path in self.returns or job.path in self.errors for job in jobs)

    def get_returns(self, jobs: Iterable[Job], episode: int) -> dict[str, np.ndarray]:
        """Return the (seeds, envs) returns in `episode` by family, except where a job failed."""
        paths: dict[str, list[str]] = {}
        for job in jobs:
            paths.setdefault(job.family.name, []).append(job.path)
        return {
            family: np.array([self.returns[path][:, episode - 1] for path in family_paths])
            for family, family_paths in sorted(paths.items())
            if all(path in self.returns for path in family_paths)
        }

    def _add_record(self, job: Job, record: JobRecord) -> None:
        dependencies = record.dependencies.relocate_files(job.dependencies)
        self._files.update((dependencies.sources | dependencies.files).items())
        returns = np.array([score.returns for score in record.scores if score.split == "test"])
        if np.isfinite(returns).all():
            self.returns[job.path] = returns
        else:
            self.errors[job.path] = "its returns are not finite"
