"""Calls a function in a forked child process."""

import gc
import os
import signal
import stat
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
lazy import fcntl  # Windows has none, and can still list methods and load agents

from .results import flush_standard_streams, receive_result, send_result


def call_in_fork[T](function: Callable[[], T]) -> T:
    flush_standard_streams()  # or the child would write the buffered text again
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor, "rb") as reader:  # noqa: PTH123
        with open(write_descriptor, "wb") as writer:  # noqa: PTH123
            # The child uses none of the parent's threads: it builds its own simulator.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if pid == 0:
                try:
                    _prepare_child()
                    send_result(function, writer)
                finally:
                    os._exit(1)

        @cache
        def wait_for_exit() -> int:
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

        try:
            result: T = receive_result(reader, wait_for_exit)
            return result
        finally:
            if not wait_for_exit.cache_info().currsize:  # else `pid` may be another process's
                os.kill(pid, signal.SIGKILL)
                wait_for_exit()


def _prepare_child() -> None:
    gc.freeze()  # the parent's garbage may have finalizers, such as one that deletes a directory
    if (torch := sys.modules.get("torch")) is not None:
        torch.set_num_threads(1)  # the parent's OpenMP threads do not exist here
    _discard_file_writes()


def _discard_file_writes() -> None:
    """Redirect inherited output files to the null device, except standard output and error."""
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        with suppress(OSError):  # the descriptor of the listing itself is closed
            is_write_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
            if descriptor > 2 and is_write_only and stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.dup2(null_descriptor, descriptor)
