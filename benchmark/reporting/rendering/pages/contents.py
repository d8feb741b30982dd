"""The contents of a report, and the two pages that show them."""

import base64
import mimetypes
from dataclasses import dataclass, field
from importlib import resources

import jinja2

from .. import formats
from ..formats import escape_markdown
from ..rendered_figure import RenderedFigure
from ..summary import ADAPTATION_HEADING, RANKING_HEADING, REFERENCE_HEADING
from ..table import Table
from .overview import Overview
from .sections import Section


@dataclass(frozen=True)
class Contents:
    title: str
    provenance: str
    warning: str
    """Says that the scores are a preview or incomplete. Empty if they are neither."""
    notes: list[str]
    tables: list[Table]
    sections: list[Section]
    bibliography: str
    summary: dict[str, list[str]] = field(default_factory=dict)
    """Sentences by heading."""
    ranking: list[str] = field(default_factory=list)
    """Sentences that order the methods. Only the terminal shows them."""
    overview: Overview | None = None
    figures: list[RenderedFigure] = field(default_factory=list)


def format_html_page(contents: Contents) -> str:
    source = resources.files(__package__).joinpath("index.html.jinja").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals |= {
        "format_caption": formats.format_caption,
        "format_data_url": _format_data_url,
        "RANKING": RANKING_HEADING,
        "ADAPTATION": ADAPTATION_HEADING,
        "REFERENCE": REFERENCE_HEADING,
    }
    return environment.from_string(source).render(vars(contents)) + "\n"


def format_markdown_page(contents: Contents, image_format: str | None) -> str:
    """Figures are linked to their files of `image_format`, or omitted if it is None."""

    def format_bullets(items: list[str]) -> str:
        return "\n".join(f"- {escape_markdown(item)}" for item in items)

    def format_table(table: Table) -> str:
        return formats.format_markdown(table, "").rstrip()

    blocks = [f"# {escape_markdown(contents.title)}", escape_markdown(contents.provenance)]
    for heading in (RANKING_HEADING, REFERENCE_HEADING, ADAPTATION_HEADING):
        if heading in contents.summary:
            blocks += [f"## {heading}", format_bullets(contents.summary[heading])]
    if (headline := contents.tables[0]).name == "headline":
        blocks += [f"## {headline.title}", format_table(headline)]
    if contents.notes:
        blocks += ["## Missing or left out", format_bullets(contents.notes)]
    for section in contents.sections:
        blocks += [f"## {escape_markdown(section.title)}", escape_markdown(section.description)]
        blocks += [format_bullets(section.findings), *map(format_table, section.tables)]
        for figure in section.figures if image_format else ():
            image = f"![](figures/{figure.name}.{image_format})"
            blocks += [image, escape_markdown(f"{figure.title}. {figure.caption}")]
        for table in section.details:
            blocks += [f"**{table.title}**" * (table.title != section.title), format_table(table)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_data_url(file_name: str, content: bytes) -> str:
    media_type, _ = mimetypes.guess_file_type(file_name)
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
