"""Parses the code blocks, links, tables and headings of the Markdown documentation."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

REPO = Path(__file__).parents[2]
PAGES = sorted([*REPO.glob("*.md"), *REPO.glob("docs/**/*.md")])


@dataclass(frozen=True)
class CodeBlock:
    language: str
    file_name: str | None
    """From `title="FILE"` after the language."""
    code: str
    line_number: int
    is_skipped: bool
    """Whether `<!-- not run: REASON -->` precedes the block."""


def parse_tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def parse_code_blocks(page):
    for previous, token in pairwise([None, *parse_tokens(page)]):
        if token.type in ("fence", "code_block"):
            title = re.search(r'title="(.+)"', token.info)
            yield CodeBlock(
                language=token.info.partition(" ")[0],
                file_name=title and title[1],
                code=token.content,
                line_number=token.map[0] + 1,
                is_skipped=bool(previous and re.match(r"<!-- not run: \w", previous.content)),
            )


def parse_links(page):
    for token in parse_tokens(page):
        for child in token.children or []:
            if url := child.attrs.get("href") or child.attrs.get("src"):
                yield url


def parse_tables(page):
    """Return each table as rows of cells, header first."""
    tables = []
    for previous, token in pairwise(parse_tokens(page)):
        if token.type == "thead_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif previous.type in ("th_open", "td_open"):
            tables[-1][-1].append(token.content)
    return tables


def parse_anchors(page):
    """Yield the fragment identifier that GitHub derives from each heading."""
    for previous, token in pairwise(parse_tokens(page)):
        if previous.type == "heading_open":
            text = "".join(child.content for child in token.children)
            yield re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
