"""Calls pickled functions in a spawned interpreter, which starts its own GPU runtime."""

import io
import os
import pickle
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from ...core.errors import ContractError, describe_error
from ..watchdog import connect_watchdog, get_watchdog_descriptor
from .results import receive_result, send_result


class SpawnedWorker:
    """One process for all calls, because importing torch and starting CUDA take seconds."""

    def __init__(self, excluded_type: type) -> None:
        self._excluded_type = excluded_type
        watchdog = [] if (descriptor := get_watchdog_descriptor()) is None else [descriptor]
        read_descriptor, write_descriptor = os.pipe()
        descriptors = [write_descriptor, *watchdog]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as m; m.serve_calls(*{descriptors})"],
            stdin=subprocess.PIPE,
            pass_fds=descriptors,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        os.close(write_descriptor)
        self._results = open(read_descriptor, "rb")  # noqa: PTH123, SIM115

    def call_function[T](self, function: Callable[[], T]) -> T:
        payload = _pickle_function(function, self._excluded_type)
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # `receive_result` reports the exit code
            pickle.dump(payload, self._process.stdin)
            self._process.stdin.flush()
        result: T = receive_result(self._results, self._process.wait)
        return result

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process, self._results:
            self._process.kill()


def serve_calls(result_descriptor: int, watchdog_descriptor: int | None = None) -> None:
    """The worker's main loop. It ends when standard input is closed."""
    if watchdog_descriptor is not None:
        connect_watchdog(watchdog_descriptor)
    with open(result_descriptor, "wb") as results, suppress(EOFError):
        while payload := pickle.load(sys.stdin.buffer):
            send_result(lambda: pickle.loads(payload)(), results)


def _pickle_function(function: Callable[[], Any], excluded_type: type) -> bytes:
    """The user's modules are pickled by value, with their current globals and class attributes."""

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, excluded_type):
                return type(None), ()
            if isinstance(value, io.IOBase) and not value.closed and not value.readable():
                return open, (os.devnull, "w" if isinstance(value, io.TextIOBase) else "wb")
            return super().reducer_override(value)

    with ExitStack() as stack:
        for module in _list_user_modules():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            Pickler(buffer := io.BytesIO()).dump(function)
        except (TypeError, pickle.PicklingError) as error:
            raise ContractError(
                "ctx.checkpoint needs a picklable agent and family in a process that uses a GPU "
                f"or JAX: {describe_error(error)}"
            ) from error
    return buffer.getvalue()


def _list_user_modules() -> list[ModuleType]:
    """Imported source files other than adaptbench, the standard library and installed packages."""
    standard_library = sysconfig.get_path("stdlib") + os.sep
    return [
        module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType
        and module.__name__ == name
        and name.partition(".")[0] != "adaptbench"
        and (file := vars(module).get("__file__") or "").endswith(".py")
        and not file.startswith(standard_library)
        and {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    ]
