"""Errors that the user can fix. The command line prints them without a traceback."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches


class AdaptbenchError(Exception):
    """The base class of the benchmark's errors: invalid input, or an unusable run directory.

    The message states the cause in full.
    """


class BudgetExceededError(AdaptbenchError):
    """A method requested more environment steps than remain in its budget.

    The requested steps are not taken. For a `per_env` method, each environment has its own budget.
    """


class ContractError(AdaptbenchError):
    """A plugin violated the contract.

    Examples are actions of the wrong shape, non-finite actions or rewards, an invalid environment
    index, and the use of a privilege that `Method.privileges` does not declare.
    """


def require_posix() -> None:
    if sys.platform == "win32":
        raise AdaptbenchError("training needs Linux or macOS: on Windows, run adaptbench in WSL")


def create_unknown_name_error(kind: str, name: str, valid: Iterable[str]) -> AdaptbenchError:
    """Create the error for an unknown `name`, with the closest of `valid` as a suggestion."""
    choices = sorted(valid)
    if not choices:
        return AdaptbenchError(f"unknown {kind} {name!r}: there are none to choose from")
    (closest,) = get_close_matches(name.lower(), choices, n=1, cutoff=0)
    return AdaptbenchError(
        f"unknown {kind} {name!r}; did you mean {closest!r}? Choose from: {', '.join(choices)}"
    )


def describe_error(error: BaseException) -> str:
    """Format `error` for a message, with its type unless adaptbench defines that type."""
    is_adaptbench_error = type(error).__module__.startswith("adaptbench.")
    return str(error) if is_adaptbench_error else f"{type(error).__name__}: {error}"
