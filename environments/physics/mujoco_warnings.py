"""Redirects MuJoCo's warnings from the terminal and its log file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

lazy import mujoco


@contextmanager
def filter_mujoco_warnings() -> Iterator[None]:
    """Discard MuJoCo's deprecation warnings, and issue its other warnings as Python warnings.

    MuJoCo would print a compiler warning, such as HalfCheetah's, once for every environment.
    """
    messages: list[str] = []
    previous_handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(messages.append)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous_handler)
    for message in messages:
        if "deprecated" not in message.lower():
            warnings.warn(message, stacklevel=1)
