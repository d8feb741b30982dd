"""File operations on the run directory at `root`. They delete only files that a run wrote."""

import shutil
import uuid
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.errors import AdaptbenchError
from . import layout
from .migrations import read_job_table, read_manifest, read_record
from .packed_records import unpack_records
from .records import JobEntry, JobRecord

FORCED_PREFIX = "forced"
"""Marks the directory of a superseded result that must never be restored."""

_PARTIAL_FILES = f".{'[0-9a-f]' * 32}.partial"
_JOB_DIRECTORIES = "jobs/*/*/seed-*"


@contextmanager
def lock_run_directory(root: Path) -> Iterator[None]:
    """Create the run directory, hold an exclusive lock on it, and unpack its records."""
    if not _is_empty(root) and read_manifest(root) is None and not any(scan_jobs(root)):
        raise AdaptbenchError(f"{root} is neither empty nor a run directory: choose another --out")
    with lock_directory(root, layout.LOCK_FILE):
        unpack_records(root)
        yield


@contextmanager
def lock_directory(root: Path, lock_name: str) -> Iterator[None]:
    """Create `root`, and hold the lock file `lock_name` in it. Raises if it is already held."""
    root.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(root / lock_name).acquire(timeout=0)
    except Timeout:
        raise AdaptbenchError(
            f"another run is using {root}: wait, or choose another --out"
        ) from None
    with lock:
        yield


def _is_empty(root: Path) -> bool:
    """Ignores hidden files, and the files of a run that was killed before its first job."""
    names = {path.name for path in root.glob("[!.]*")}
    return layout.LOCK_FILE in names or not (names - {"jobs"} or any(root.glob("jobs/*")))


def scan_jobs(
    root: Path, skipped_paths: Container[str] = ()
) -> Iterator[tuple[JobEntry, JobRecord | None]]:
    """Yield a pending entry and the record of each identifiable job, without the manifest."""
    for directory in sorted(root.glob(_JOB_DIRECTORIES)):
        if directory.relative_to(root).as_posix() in skipped_paths:
            continue
        with suppress(OSError, ValueError, LookupError, TypeError):
            entry = _identify_job(directory, record := read_record(directory))
            if root / entry.path == directory:  # not a copy under another name
                yield entry, record


def _identify_job(directory: Path, record: JobRecord | None) -> JobEntry:
    if record is None or (record.entries is None and (directory / layout.SPEC_FILE).exists()):
        table = read_job_table(directory)
        return JobEntry.create_pending(table["label"], table["family"]["name"], table["seed"])
    label = record.entries.label if record.entries else directory.parents[1].name
    return JobEntry.create_pending(label, record.inputs["family"]["name"], record.inputs["seed"])


def list_superseded(root: Path, entry: JobEntry) -> list[Path]:
    """The directories of a job's earlier results that may be restored, the latest first."""
    records = _get_archive_directory(root, entry).glob(f"*/{layout.RECORD_FILE}")
    latest_first = sorted(records, key=lambda path: -path.stat().st_mtime)
    return [path.parent for path in latest_first if not path.parent.name.startswith(FORCED_PREFIX)]


def supersede_job(root: Path, entry: JobEntry, name: str) -> None:
    """Move a job's directory to a new directory under `superseded/`."""
    (root / entry.path).rename(create_unique_path(_get_archive_directory(root, entry) / name))


def restore_job(root: Path, entry: JobEntry, archived: Path) -> None:
    """Undo `supersede_job`."""
    directory = clear_job_directory(root, entry)
    if any(directory.iterdir()):
        supersede_job(root, entry, "unfinished")
    archived.replace(directory)


def clear_job_directory(root: Path, entry: JobEntry) -> Path:
    """Create the job's directory, or delete the files of an unfinished attempt from it."""
    directory = root / entry.path
    directory.mkdir(parents=True, exist_ok=True)
    if (directory / layout.SPEC_FILE).exists():
        shutil.rmtree(directory / layout.TENSORBOARD_DIRECTORY, ignore_errors=True)
        for name in (*layout.JOB_OUTPUT_FILES, layout.SPEC_FILE):
            (directory / name).unlink(missing_ok=True)
    remove_partial_files(directory)
    return directory


def remove_partial_files(directory: Path) -> None:
    """Delete what interrupted atomic writes left in `directory`."""
    for path in directory.glob(_PARTIAL_FILES):
        path.unlink()


def create_unique_path(path: Path) -> Path:
    """`path`, or a variant of it that does not exist. Its parent directory is created."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_stem(f"{path.stem}-{uuid.uuid4().hex[:8]}") if path.exists() else path


def _get_archive_directory(root: Path, entry: JobEntry) -> Path:
    return root / layout.SUPERSEDED_DIRECTORY / entry.path.removeprefix("jobs/")
