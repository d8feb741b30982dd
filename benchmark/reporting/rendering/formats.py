"""Formats a table as Markdown, CSV or terminal output, with user text escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import rich.box
import rich.table
from rich.text import Text

from ..loading.delimited import format_csv
from ..loading.model import Row
from . import captions
from .table import Table


def format_table_notes(table: Table, provenance: str) -> str:
    rows = [line for panel in table.panels for line in panel.lines if isinstance(line, Row)]
    return f"{captions.describe_privileges(rows)} {provenance}".strip()


def format_caption(table: Table, provenance: str) -> str:
    return f"{table.caption} {format_table_notes(table, provenance)}".strip()


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_<>|&$~#]|\](?=[(\[:])", r"\\\g<0>", text)


def format_markdown_rows(
    header: Sequence[str], rows: Iterable[Sequence[str]], alignment: str = "--:"
) -> str:
    """Join cells that are already Markdown. `alignment` applies to all columns but the first."""
    lines = header, [":--", *[alignment] * (len(header) - 1)], *rows
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_markdown(table: Table, provenance: str) -> str:
    paragraphs = []
    for grid in (panel.grid for panel in table.panels):
        headers = [grid.corner, *(header.text for header in grid.headers)]
        rows = []
        for name, cells in zip(grid.names, grid.cells, strict=True):
            texts = (f"**{cell.text}**" if cell.is_bold else cell.text for cell in cells)
            rows.append([escape_markdown(name), *texts])
        text = format_markdown_rows(list(map(escape_markdown, headers)), rows)
        paragraphs += [f"### {escape_markdown(grid.title)}"] * bool(grid.title) + [text]
    return "\n\n".join([*paragraphs, escape_markdown(format_caption(table, provenance))]) + "\n"


def format_cell_csv(table: Table) -> str:
    """Format one CSV row per table cell that has an estimate."""
    columns = [column for panel in table.panels for column in panel.columns]
    keys = list(dict.fromkeys(key for column in columns for key in column.keys))
    header = table.panels[0].line_header
    flags = ["privileged", "best"] * (header == "method")
    rows = []
    for panel in table.panels:
        for line, column in product(panel.lines, panel.columns):
            subject = column.resolve_line(line)
            if estimate := column.get_estimate(subject):
                cells = [*map(column.keys.get, keys), estimate.value, estimate.low, estimate.high]
                name = line.key if isinstance(line, Row) else line
                if isinstance(line, Row):
                    cells += [bool(line.privileges), subject in column.best]
                rows.append([name, *cells, panel.count_missing_jobs(subject, column)])
    headers = [header, *keys, "estimate", "ci_low", "ci_high", *flags, "missing_jobs"]
    return format_csv(headers, rows)


def build_terminal_tables(table: Table, width: int) -> Iterator[rich.table.Table]:
    """Split each panel into tables of at most `width` characters that repeat the names."""
    for grid in (panel.grid for panel in table.panels):
        widths = [
            3 + max(len(item.text) for item in column)
            for column in zip(grid.headers, *grid.cells, strict=True)
        ]
        name_width = max(map(len, [grid.corner, *grid.names]))
        for part in map(grid.select_columns, grid.partition_columns(widths, width - name_width)):
            rich_table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
            rich_table.add_column(Text(part.corner), overflow="fold")
            for header in part.headers:
                rich_table.add_column(Text(header.text), justify="right", overflow="fold")
            for index, (name, cells) in enumerate(zip(part.names, part.cells, strict=True)):
                if index in part.rules:
                    rich_table.add_row()
                texts = (Text(cell.text, style="bold" * cell.is_bold) for cell in cells)
                rich_table.add_row(Text(name), *texts)
            yield rich_table
