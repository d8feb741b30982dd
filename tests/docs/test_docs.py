"""Every command, code block and relative link of the documentation."""

import re
import shlex
from urllib.parse import unquote, urlsplit

import pytest
from doc_pages import PAGES, REPO, parse_anchors, parse_code_blocks, parse_links
from doc_reader import PageExecutor

PAGES_WITH_CODE = [page for page in PAGES if any(parse_code_blocks(page))]


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def find_broken_links(page):
    for link in parse_links(page):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if not url.scheme and not (
            target.is_file()
            and (not url.fragment or unquote(url.fragment) in parse_anchors(target))
        ):
            yield link


@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=lambda page: str(page.relative_to(REPO)))
def test_code_blocks_run(page):
    PageExecutor(page).execute_page()


def test_relative_links_resolve():
    assert [(page, link) for page in PAGES for link in find_broken_links(page)] == []


def test_header_command_of_each_example_is_valid(tmp_path):
    script = ""
    for file in [*REPO.glob("examples/*.py"), *REPO.glob("examples/*.toml")]:
        command = re.search(r"adaptbench run .*", file.read_text())[0]
        assert f"examples/{file.name}" in shlex.split(command)
        script += f"{command} --dry-run\n"
    (page := tmp_path / "page.md").write_text(f"```sh\n{script}```")
    PageExecutor(page).execute_page()


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nadaptbench run quick --methods pvdf\n```",
        "```sh\nadaptbench run quick --budget 0\n```",
        "```sh\nadaptbench list --no-such-flag\n```",
        "```sh\nmake no-such-target\n```",
        "```sh\nmake bench SUITE=no-such-suite\n```",
        "```sh\nsome-other-tool\n```",
        "<!-- not run: a reason -->\n```sh\nadaptbench run --no-such-flag\n```",
        "```python\nfrom adaptbench.benchmark import NoSuchName\n```",
        '```python title="examples/cartpole_length.py"\npass\n```',
        "```toml\nkey = \n```",
        "```\nno language\n```",
    ],
)
def test_invalid_code_block_fails(text, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises((Exception, SystemExit), match="in the block at"):
        PageExecutor(page).execute_page()


def test_broken_links_are_detected(tmp_path):
    (page := tmp_path / "page.md").write_text(
        "# The `Top`\n[a](#the-top) [b](page.md#no) ![c](no.png) [d](https://example.com)"
    )
    assert list(find_broken_links(page)) == ["page.md#no", "no.png"]
