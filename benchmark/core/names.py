"""Validates the names of methods, labels, families and suites."""

from .errors import AdaptbenchError

MAX_LENGTH = 100


def validate_name(name: object) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_LENGTH and name.isprintable()):
        raise AdaptbenchError(f"a name is 1 to {MAX_LENGTH} printable characters, not {name!r}")
    if name != name.strip():
        raise AdaptbenchError(f"a name cannot start or end with a space: {name!r}")
    return name
