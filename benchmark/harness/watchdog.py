"""Detects a job that makes no progress, from outside the job's process.

The job and its supervisor share one integer in a memory-mapped file. The job stores its process id
there, and the supervisor clears it at each poll.
"""

import faulthandler
import mmap
import os
import signal
import tempfile
import time
from contextlib import suppress
from functools import cache

DEFAULT_TIMEOUT = 3600.0
"""Seconds."""

_MAX_POLL_INTERVAL = 1.0
_STACK_DUMP_SECONDS = 0.5
_PID_SIZE = 8

_reporter_pid = memoryview(bytearray(_PID_SIZE)).cast("q")
_descriptor: int | None = None
_get_pid = cache(os.getpid)  # saves a system call at each environment step
os.register_at_fork(after_in_child=_get_pid.cache_clear)


def report_progress() -> None:
    """Restart the job's timeout. It has no effect outside a job."""
    _reporter_pid[0] = _get_pid()


def get_watchdog_descriptor() -> int | None:
    """The file descriptor that a subprocess passes to `connect_watchdog`; None outside a job."""
    return _descriptor


def connect_watchdog(descriptor: int) -> None:
    """Report the progress of this process and its forks to the `Watchdog` with `descriptor`."""
    global _reporter_pid, _descriptor
    _reporter_pid, _descriptor = _map_pid(descriptor), descriptor
    faulthandler.register(signal.SIGURG, file=2)  # ignored by default, and unused by libraries


class Watchdog:
    """The supervisor's side. Create it before the job is forked."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        with tempfile.TemporaryFile() as file:
            file.truncate(_PID_SIZE)
            self.descriptor = os.dup(file.fileno())
        self._reporter_pid = _map_pid(self.descriptor)

    def wait_for_timeout(self, job_pid: int) -> None:
        """Block until the job has made no progress for `timeout` seconds, then dump its stack."""
        interval = min(_MAX_POLL_INTERVAL, self._timeout / 10)
        # Polls are counted and no clock is read, so that a suspension counts as one interval.
        idle_seconds, last_pid = 0.0, job_pid
        while idle_seconds < self._timeout:
            time.sleep(interval)
            idle_seconds += interval
            if pid := self._reporter_pid[0]:
                self._reporter_pid[0], idle_seconds, last_pid = 0, 0.0, pid
        for pid in (last_pid, job_pid):
            with suppress(ProcessLookupError, PermissionError):
                if os.getpgid(pid) == job_pid:
                    os.kill(pid, signal.SIGURG)
                    break
        time.sleep(_STACK_DUMP_SECONDS)


def _map_pid(descriptor: int) -> memoryview:
    return memoryview(mmap.mmap(descriptor, _PID_SIZE)).cast("q")
