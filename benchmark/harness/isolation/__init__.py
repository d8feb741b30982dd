"""Calls a function in another process, so that only its return value reaches the caller.

A forked child sees every object as it is, whether or not it can be pickled, and starts in
milliseconds. GPU runtimes and JAX do not survive a fork, so a process that uses them pickles the
function to a spawned interpreter instead.
"""

import sys
from collections.abc import Callable

from ..watchdog import report_progress
from .forked import call_in_fork
from .spawned import SpawnedWorker


class IsolatedCaller:
    """Instances of `excluded_type` need not be picklable: a spawned process gets None for them."""

    def __init__(self, excluded_type: type) -> None:
        self._excluded_type = excluded_type
        self._worker: SpawnedWorker | None = None

    def call_function[T](self, function: Callable[[], T]) -> T:
        """Return `function()`, or raise its exception. Its other effects on memory are lost."""
        try:
            if self._worker is None and not _has_fork_unsafe_runtime():
                try:
                    return call_in_fork(function)
                except RuntimeError as error:
                    # Where torch has found a GPU, even an unused one, it refuses autograd and CUDA
                    # in a forked child. It offers no way to query that state.
                    if "fork" not in str(error):
                        raise
            self._worker = self._worker or SpawnedWorker(self._excluded_type)
            return self._worker.call_function(function)
        finally:
            report_progress()

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()


def _has_fork_unsafe_runtime() -> bool:
    torch = sys.modules.get("torch")
    return "jax" in sys.modules or (torch is not None and torch.cuda.is_initialized())
