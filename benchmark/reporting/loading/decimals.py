"""Parses numbers with a decimal point or comma, and optional thousands separators."""

import math
import re
from collections.abc import Iterable

MAX_NUMBER = 1e30

AMBIGUOUS_NUMBER = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
"""Its mark may be a decimal mark or a thousands separator."""

_SPACING = "'’ \u00a0\u2009\u202f"
_OTHER_MARK = {".": ",", ",": "."}
_PATTERNS = {
    mark: re.compile(
        rf"[+\-−]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+\-−]?\d+)?"
        rf"|[1-9]\d{{0,2}}([{other}{_SPACING}])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?)",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}


def find_decimal_mark(cells: Iterable[str], default: str | None) -> str | None:
    """Return the decimal mark of the first unambiguous number in `cells`, or `default`."""
    for cell in cells:
        for mark, other in _OTHER_MARK.items():
            matches = mark in cell and _PATTERNS[mark].fullmatch(cell)
            if matches and not _PATTERNS[other].fullmatch(cell):
                return mark
    return default


def parse_number(cell: str, decimal_mark: str | None) -> float:
    """Raises ValueError with a predicate for an error message, such as "is empty"."""
    mark = decimal_mark or "."
    match = _PATTERNS[mark].fullmatch(cell)
    if (not match or match[1] or not decimal_mark) and AMBIGUOUS_NUMBER.fullmatch(cell):
        integer, fraction = re.split("[.,]", cell)
        raise ValueError(
            f"{cell!r} is ambiguous: it is {integer}{fraction} if {cell[-4]!r} is a thousands "
            f"separator, and {integer}{mark}{fraction}0 if it is a decimal mark. Write one of those"
        )
    value = math.nan
    if match:
        digits = cell.replace(match[1], "") if match[1] else cell
        value = float(digits.replace(",", ".").replace("−", "-"))
    if abs(value) < MAX_NUMBER:
        return value
    if not cell:
        raise ValueError("is empty: fill it in or remove the row")
    if not match and _PATTERNS[_OTHER_MARK[mark]].fullmatch(cell):
        raise ValueError(
            f"{cell!r} is ambiguous, because the file's decimal mark is {mark!r}: "
            "write all numbers with one decimal mark and no thousands separator"
        )
    raise ValueError(
        f"{cell!r:.60} is not a finite number below {MAX_NUMBER}: correct it or remove the row"
    )
