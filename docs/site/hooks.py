"""MkDocs hook that gives the site the repository's layout, so that relative links work in both."""

import posixpath
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

REPOSITORY = Path(__file__).parents[2]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Replace the files of `docs_dir` with those that README.md links to, transitively."""
    site_files = Files(file for file in files if file.src_dir != config.docs_dir)
    pending_paths = ["README.md", *config.extra_css]
    while pending_paths:
        path = pending_paths.pop()
        if path not in site_files.src_uris and (REPOSITORY / path).is_file():
            file = File(path, str(REPOSITORY), config.site_dir, config.use_directory_urls)
            site_files.append(file)
            if file.is_documentation_page():
                pending_paths += _list_linked_paths(file)
    return site_files


def _list_linked_paths(page: File) -> list[str]:
    tokens = MarkdownIt().enable("table").parse(page.content_string)
    attributes = [child.attrs for token in tokens for child in token.children or []]
    urls = [urlsplit(str(attrs.get("href") or attrs.get("src", ""))) for attrs in attributes]
    return [
        posixpath.normpath(posixpath.join(posixpath.dirname(page.src_uri), url.path))
        for url in urls
        if url.path and not url.scheme
    ]
