"""The `report` entry point and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from ..core.errors import AdaptbenchError, create_unknown_name_error
from ..storage.output import write_output_directory
from .analysis import suites
from .analysis.anchors import check_anchored_families
from .analysis.comparison import Comparison
from .analysis.stats import IntervalMethod
from .analysis.suites import SuiteOptions
from .comparison_loader import load_comparison
from .loading.matching import Names, Sources, to_name_list
from .rendering.files import (
    build_contents,
    build_suite_contents,
    render_documents,
    render_statistics,
)
from .rendering.formats import build_terminal_tables, format_caption
from .rendering.pages.contents import Contents, format_html_page
from .rendering.suite_table import build_suite_table
from .rendering.table import Table
from .report_file import check_distinct_titles, check_names, load_settings

MAX_TERMINAL_NOTES = 15


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `report`. Printing it shows the headline table and the summary.

    Attributes:
        out: The output directory.
        files: The paths of the written files.
        contents: The tables, figures and text in those files.
    """

    out: Path
    files: list[Path]
    contents: Contents

    @property
    def notes(self) -> list[str]:
        """One sentence for each group of missing or excluded scores, with the reason."""
        return self.contents.notes

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        contents, headline = self.contents, self.contents.tables[0]
        yield Text(f"{contents.provenance}\n", style="yellow" if contents.warning else "")
        for table in build_terminal_tables(headline, options.max_width):
            yield from (table, Text())
        yield Text(format_caption(headline, ""), style="dim")
        notes = self.notes[:MAX_TERMINAL_NOTES]
        if omitted_count := len(self.notes) - len(notes):
            notes.append(f"The report has {omitted_count} more.")
        sections = contents.summary | {"Missing or left out": notes, "Ranking": contents.ranking}
        for heading, sentences in sections.items():
            if sentences:
                yield Text(f"\n{heading}", style="bold")
                yield from (Text(f"- {sentence}") for sentence in sentences)
        yield Text(f"\nReport: {self.out / 'index.html'}")

    def __str__(self) -> str:
        console = Console(width=120, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            console.print(self)
        return captured.get().rstrip()

    def __repr__(self) -> str:
        return f"<Report in {self.out}>"


def report(
    sources: Sources,
    out: str | Path,
    *,
    methods: Names = None,
    families: Names = None,
    episode: int | None = None,
    against: str | None = None,
    anchors: str | Path | None = None,
    figures: bool = True,
    interval: IntervalMethod = "student",
    include_stale: bool = False,
    by_suite: bool = False,
    config: str | Path | None = None,
    titles: Mapping[str, str] | None = None,
    order: Sequence[str] | None = None,
    colors: Mapping[str, str] | None = None,
    width: str | float | None = None,
    formats: Names = None,
) -> Report:
    """Write tables, figures and `index.html` for the scores in `sources`.

    Args:
        sources: Run directories, CSV or JSON score files, `"reference"` or `"reference/SUITE"`.
        out: The output directory.
        methods: The methods to show, in this order. Default: all, best first.
        families: The families to show. Default: all.
        episode: The episode of a trial to show, counted from 1. Default: the first and the last.
        against: The baseline method of the differences. Default: the suite's unprivileged high
            anchor method, or else the first unprivileged method.
        anchors: A CSV file with the columns `family`, `low`, `high` and optionally `env`.
        figures: Whether to render figures.
        interval: `"student"`, or `"percentile"` for rliable's bootstrap intervals, whose coverage
            is below 95% with few seeds.
        include_stale: Show and mark the scores of jobs whose plugin or data files changed after
            they ran.
        by_suite: Write only the table across suites. The sources are run directories, which need
            not be comparable, and `"reference"` stands for every shipped suite.
        config: A TOML file with any of the five settings below. Keywords override it.
        titles: Display names, by method or family name.
        order: Method and family names that come first, in this order.
        colors: Matplotlib colors, by method name.
        width: The width of figures and LaTeX tables: `"column"`, `"page"`, inches, or a length
            such as `"8.5cm"`. Default: the page's, or the column's for a small figure.
        formats: The formats of figure files: `"pdf"`, `"png"`, `"svg"`. Default: PDF and PNG.

    Returns:
        The written files, and notes on missing or excluded scores.

    Raises:
        AdaptbenchError: If a source or an argument is invalid, the sources are not comparable or
            have no scores, or an edited or unrelated file in `out` would be overwritten.
    """
    overrides = {
        "titles": titles,
        "order": order,
        "colors": colors,
        "width": width,
        "formats": formats,
    }
    options = SuiteOptions(methods, episode, anchors, interval, include_stale)
    if by_suite:
        if against is not None:
            raise AdaptbenchError("--by-suite shows no differences, and so takes no --against")
        options = replace(options, settings=load_settings(config, **overrides))
        contents, files = _build_suite_report(sources, families, options), {}
    else:
        comparison = load_comparison(
            sources,
            methods=methods,
            families=families,
            episode=episode,
            against=against,
            anchors=anchors,
            interval=interval,
            include_stale=include_stale,
            config=config,
            **overrides,
        )
        options = replace(options, settings=comparison.settings)
        suite_table = _build_optional_suite_table(comparison, options)
        contents = build_contents(comparison, None if figures else (), suite_table)
        files = render_statistics(comparison)
    files |= render_documents(contents, options.settings)
    files["index.html"] = format_html_page(contents)
    return Report(Path(out), write_output_directory(Path(out), files, "report"), contents)


def _build_suite_report(sources: Sources, families: Names, options: SuiteOptions) -> Contents:
    runs = suites.read_runs(sources)
    entries = [item for run in runs if run.manifest for item in run.manifest.methods.items()]
    labels, methods = {label for label, _ in entries}, to_name_list(options.methods)
    known_families = dict.fromkeys(family for run in runs for family in run.families)
    check_names(options.settings, labels, known_families)
    if options.anchors:
        check_anchored_families(Path(options.anchors), known_families)
    for method in methods:
        if method not in labels and all(method != entry.title for _, entry in entries):
            raise create_unknown_name_error("method", method, labels)
    comparisons = suites.compare_suites(suites.select_families(runs, families), options)
    for comparison in comparisons.values():
        check_distinct_titles(comparison)
    return build_suite_contents(comparisons, methods)


def _build_optional_suite_table(comparison: Comparison, options: SuiteOptions) -> Table | None:
    sources = [source for group in comparison.groups for source in group.sources]
    if not suites.has_several_suites(sources):
        return None
    comparisons = suites.compare_suites(sources, options)
    return build_suite_table(comparisons, to_name_list(options.methods)) if comparisons else None
