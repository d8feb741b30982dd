"""Assembles the contents of a report, and renders them to files."""

from collections.abc import Collection, Iterable, Mapping
from itertools import product

from ...core.errors import AdaptbenchError
from ...core.text_format import format_count, format_list
from ..analysis.comparison import Comparison
from ..loading.delimited import format_csv
from ..loading.gaps import MISSING_CAUSE
from ..loading.model import Row
from ..settings import PAGE_WIDTH, ReportSettings
from . import captions, formats
from .bibliography import format_bibliography
from .latex import floats
from .notes import collect_notes
from .pages.contents import Contents, format_markdown_page
from .pages.overview import build_overview
from .pages.sections import Section, build_sections
from .suite_table import build_suite_table
from .summary import describe_order, summarize_results
from .table import Table
from .tables import build_tables
lazy from .figures import render_figures  # importing matplotlib takes a third of a second

_ESTIMATE_COLUMNS = ("episode", "metric", "estimate", "ci_low", "ci_high")

Files = dict[str, str | bytes]
"""Content by relative path."""


def build_contents(
    comparison: Comparison, figure_names: Collection[str] | None, suite_table: Table | None = None
) -> Contents:
    """`figure_names` selects figures as in `render_figures`."""
    groups = comparison.groups
    suites = dict.fromkeys(manifest.name for group in groups for manifest in group.manifests)
    has_figures = figure_names is None or len(figure_names) > 0
    figures = render_figures(comparison, figure_names) if has_figures else []
    tables = build_tables(comparison)
    if suite_table and suite_table.panels:
        tables.append(suite_table)
    return Contents(
        title=f"adaptbench: {format_list(suites) or 'imported scores'}",
        provenance=captions.format_provenance(comparison),
        warning=captions.format_warning([comparison]),
        notes=collect_notes(comparison),
        tables=tables,
        sections=build_sections(comparison, tables, figures),
        bibliography=format_bibliography([comparison]),
        summary=summarize_results(comparison),
        ranking=list(describe_order(comparison)),
        overview=build_overview(comparison),
        figures=figures,
    )


def build_suite_contents(comparisons: Mapping[str, Comparison], methods: list[str]) -> Contents:
    """Return a report that has only the table across suites."""
    items = comparisons.items()
    notes = [
        f"{suite}: {note}" for suite, comparison in items for note in collect_notes(comparison)
    ]
    if not comparisons or not (table := build_suite_table(comparisons, methods)).panels:
        raise AdaptbenchError(" ".join(["no suite has normalized scores to report.", *notes[:3]]))
    return Contents(
        title=f"adaptbench: {format_list(comparisons)}",
        provenance=" ".join(map(captions.format_provenance, comparisons.values())),
        warning=captions.format_warning(comparisons.values()),
        notes=notes,
        tables=[table],
        sections=[Section(table.title, [table])],
        bibliography=format_bibliography(comparisons.values()),
    )


def render_documents(contents: Contents, settings: ReportSettings) -> Files:
    """Return the files of the tables and figures, and the documents other than index.html."""
    files: Files = {"references.bib": contents.bibliography}
    provenance, width = contents.provenance, settings.width or PAGE_WIDTH
    for table in contents.tables:
        stem, notes = f"tables/{table.name}", formats.format_table_notes(table, provenance)
        files[f"{stem}.md"] = formats.format_markdown(table, provenance)
        files[f"{stem}.tex"] = floats.format_table_floats(table, notes, width)
        files[f"{stem}.csv"] = formats.format_cell_csv(table)
    inputs = [f"tables/{table.name}" for table in contents.tables]
    files["tables.tex"] = floats.format_document(inputs, settings.width)
    for figure in contents.figures:
        stem = f"figures/{figure.name}"
        caption = f"{figure.title}. {figure.caption} "
        caption += formats.format_table_notes(contents.tables[0], provenance)
        files |= {f"{stem}.{extension}": figure.images[extension] for extension in settings.formats}
        files[f"{stem}.txt"] = caption + "\n"
        if settings.formats != ("svg",):  # which pdflatex cannot include
            files[f"{stem}.tex"] = floats.format_figure_float(figure, caption)
            inputs.append(stem)
    files["paper.tex"] = floats.format_document(inputs, settings.width, has_bibliography=True)
    image_format = next((name for name in ("png", "svg") if name in settings.formats), None)
    return files | {"report.md": format_markdown_page(contents, image_format)}


def render_statistics(comparison: Comparison) -> Files:
    """Return the CSV files of aggregates, differences and missing jobs."""
    aggregates = [
        (row.key, episode, metric, estimate.value, estimate.low, estimate.high)
        for row, episode in product(comparison.rows, comparison.episodes)
        for metric, estimate in comparison.get_aggregates(episode).get(row, {}).items()
    ]
    pairs = [(row, other) for row in comparison.rows if (other := comparison.against[row.group])]
    files: Files = {
        "summary.csv": format_csv(("method", *_ESTIMATE_COLUMNS), aggregates),
        "differences.csv": format_differences(comparison, pairs),
    }
    missing = [(row.key, *job) for row in comparison.selected for job in row.missing_jobs]
    for row in comparison.selected:
        for family, count in row.unlisted_counts.items():
            missing.append((row.key, family, "", f"{format_count(count, 'seed')} {MISSING_CAUSE}"))
    if missing:
        files["missing.csv"] = format_csv(("method", "family", "seed", "cause"), missing)
    return files


def format_differences(comparison: Comparison, pairs: Iterable[tuple[Row, Row]]) -> str:
    rows = (
        (row.key, other.key, family, episode, metric, result.value, result.low, result.high)
        for (row, other), episode in product(pairs, comparison.episodes)
        if row is not other
        for (family, metric), result in comparison.estimate_differences(row, other, episode).items()
    )
    return format_csv(("method", "against", "family", *_ESTIMATE_COLUMNS), rows)
