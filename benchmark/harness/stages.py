"""The on-disk cache behind `TrainContext.stage`."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from filelock import AcquireReturnProxy, FileLock, Timeout

from ..core.checksums import compute_checksum
from ..core.contract import Arrays
from ..core.seeding import compute_digest
from ..storage.files import pack_arrays, write_atomic
from ..storage.records import Dependencies, JobDiagnostics, StoredModel
from .file_tracker import FileTracker
from .watchdog import report_progress

_METADATA_KEY = "__receipt__"


class StageMetadata(StoredModel):
    """The cost and the output of building a stage, which a cache hit replays."""

    steps: list[int]
    """The number of steps in each training environment."""
    seconds: float
    findings: JobDiagnostics
    logs: list[tuple[int, dict[str, float]]]
    dependencies: Dependencies = Dependencies()
    """The files that the job had read when the stage was complete."""


class StageResult(NamedTuple):
    arrays: Arrays
    metadata: StageMetadata
    is_cached: bool


class StageCache:
    """`scope` must identify every input of a stage other than its name and options."""

    def __init__(self, directory: Path, scope: str, tracker: FileTracker | None = None) -> None:
        self._directory, self._scope, self._tracker = directory, scope[:16], tracker

    def delete_stages(self) -> None:
        """Delete every stage of this scope."""
        for path in self._directory.glob(f"{self._scope}-*.safetensors"):
            path.unlink()

    def load_or_build(self, key: str, build: Callable[[], StageResult]) -> StageResult:
        """Load the stage, or build and store it. Concurrent jobs wait for the first to finish."""
        self._directory.mkdir(parents=True, exist_ok=True)
        stem = f"{self._scope}-{compute_digest(key)[:16]}"
        with _acquire_lock(self._directory / f"{stem}.lock"):
            # A file is named after its checksum, so that a damaged one is built again.
            for path in self._directory.glob(f"{stem}-*.safetensors"):
                content = path.read_bytes()
                if path.name == _get_file_name(stem, content):
                    arrays = safetensors.numpy.load(content)
                    metadata = StageMetadata.model_validate_json(bytes(arrays.pop(_METADATA_KEY)))
                    if not self._tracker or self._tracker.adopt_if_unchanged(metadata.dependencies):
                        return StageResult(arrays, metadata, is_cached=True)
                path.unlink()
            arrays, metadata, _ = result = build()
            if self._tracker:
                metadata.dependencies = self._tracker.collect_dependencies()
            encoded = np.frombuffer(metadata.model_dump_json().encode(), np.uint8)
            content = pack_arrays({**arrays, _METADATA_KEY: encoded})
            write_atomic(self._directory / _get_file_name(stem, content), content)
            return result


def _acquire_lock(path: Path) -> AcquireReturnProxy:
    """Waiting counts as progress: the job that holds the lock has a separate timeout."""
    while True:
        report_progress()
        with suppress(Timeout):
            return FileLock(path).acquire(timeout=0.1)


def _get_file_name(stem: str, content: bytes) -> str:
    return f"{stem}-{compute_checksum(content)}.safetensors"
