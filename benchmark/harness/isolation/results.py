"""Sends a return value or an exception from a child process to its parent."""

import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from ...core.errors import ContractError, describe_error
from ..watchdog import report_progress


class RemoteTracebackError(Exception):
    """The `__cause__` of an exception from a child process. It holds the child's stack."""

    def __init__(self, frames: list[Any]) -> None:
        self.frames = traceback.StackSummary.from_list(frames)
        super().__init__("in the child process:\n" + "".join(self.frames.format()).rstrip())


def extract_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The traceback of `error`, continued into the child process that raised it, if any."""
    cause = error.__cause__
    remote_frames = cause.frames if isinstance(cause, RemoteTracebackError) else []
    return [*traceback.extract_tb(error.__traceback__), *remote_frames]


def send_result(function: Callable[[], Any], pipe: IO[bytes]) -> None:
    """Call `function`, and write to `pipe` what `receive_result` reads."""
    report_progress()
    try:
        message = pickle.dumps((function(), None))
    except BaseException as error:
        frames = [tuple(frame) for frame in traceback.extract_tb(error.__traceback__)]
        try:
            pickle.loads(message := pickle.dumps((error, frames)))
        except Exception:  # a local class, or a constructor with its own signature
            message = pickle.dumps((RuntimeError(describe_error(error)), frames))
    flush_standard_streams()
    pipe.write(message)
    pipe.flush()


def receive_result(pipe: IO[bytes], wait_for_exit: Callable[[], int]) -> Any:
    """Return the child's value, or raise its exception. `wait_for_exit` returns its exit code."""
    try:
        value, frames = pickle.load(pipe)
    except EOFError:
        code = wait_for_exit()
        cause = f"exited with code {code}"
        if code < 0:
            cause = f"died of signal {-code} ({signal.strsignal(-code)})"
        raise ContractError(f"the process that scored a checkpoint {cause}") from None
    if frames is not None:
        raise value from RemoteTracebackError(frames)
    return value


def flush_standard_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
