"""Formats lists, counts and numbers for messages and reports."""

from collections.abc import Iterable


def format_list(items: Iterable[object], max_items: int = 12) -> str:
    """Join `items` as "a, b and c". Items past `max_items` are replaced by their count."""
    texts = [str(item) for item in items]
    if len(texts) > max_items:
        texts[max_items:] = [f"{len(texts) - max_items} more"]
    separator = "; " if any(", " in text for text in texts) else ", "
    return " and ".join(filter(None, (separator.join(texts[:-1]), *texts[-1:])))


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format as "1 job" or "1,000 jobs"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def abbreviate_number(number: float) -> str:
    """Format 4500000 as "4.5M"."""
    for magnitude, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= magnitude * 0.9995:
            return f"{number / magnitude:.3g}{suffix}"
    return f"{number:.3g}"


def format_range(texts: list[str]) -> str:
    """Format as "first–last", or as one value if the first and last of `texts` are equal."""
    return texts[0] if texts[0] == texts[-1] else f"{texts[0]}–{texts[-1]}"


def group_by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Group (key, value) pairs by key, in order and without duplicate values."""
    groups: dict[str, dict[str, None]] = {}
    for key, value in pairs:
        groups.setdefault(key, {})[value] = None
    return {key: list(values) for key, values in groups.items()}
