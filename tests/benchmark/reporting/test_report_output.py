"""No command replaces or removes bytes that it did not write."""

import pytest
from synthetic_runs import SKILLS, write_run

from adaptbench.benchmark import AdaptbenchError
from adaptbench.benchmark.reporting import derive_anchors, export, report
from adaptbench.benchmark.storage import output
from adaptbench.benchmark.storage.output import archive_output, write_output_directory

LEDGER = ".adaptbench-report"
FIRST = {"a.md": "a1", "tables/b.md": "b1", "tables/c.md": "c1"}
SECOND = {"a.md": "a2", "tables/b.md": "b2"}


def read_tree(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != LEDGER)
    return {str(path.relative_to(directory)): path.read_text("latin-1") for path in files}


@pytest.fixture
def out(tmp_path):
    write_output_directory(tmp_path / "out", FIRST, "report")
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("command", "options", "name"),
    [(report, {"figures": False}, "tables/headline.tex"), (export, {"raw": True}, "json/a.json")],
)
def test_an_edited_file_stops_the_command_before_it_writes(tmp_path, command, options, name):
    scores, out = tmp_path / "scores.csv", tmp_path / "out"
    scores.write_text("method,family,seed,return\na,f,0,1\na,f,1,2\n")
    command(scores, out, **options)
    (out / name).write_text("edited")
    before = read_tree(out)
    scores.write_text("method,family,seed,return\na,f,0,5\na,f,1,7\n")
    with pytest.raises(AdaptbenchError, match=f"edited.*{name}.*--out"):
        command(scores, out, **options)
    assert read_tree(out) == before
    (out / name).unlink()
    command(scores, out, **options)
    assert read_tree(out).keys() == before.keys()


def test_an_edited_obsolete_file_stays_and_is_never_replaced(out, caplog):
    (out / "tables/c.md").write_text("edited")
    write_output_directory(out, SECOND, "report")
    assert read_tree(out) == SECOND | {"tables/c.md": "edited"}
    assert "tables/c.md" in caplog.text
    with pytest.raises(AdaptbenchError, match=r"tables/c\.md"):
        write_output_directory(out, FIRST, "report")


def test_files_of_a_names_only_ledger_are_backed_up_once(out, caplog):
    (out / LEDGER).write_text("".join(f"{name}\n" for name in FIRST))
    (out / "tables/b.md").write_text("edited")
    backup = {"backup-1/tables/b.md": "edited", "backup-1/tables/c.md": "c1"}
    for files in (SECOND | {"a.md": "a1"}, SECOND):
        write_output_directory(out, files, "report")
        assert read_tree(out) == files | backup
    assert "backup-1" in caplog.text


@pytest.mark.parametrize("completed_writes", range(4))
def test_an_interrupted_write_does_not_block_the_next(out, monkeypatch, completed_writes):
    write_atomic, remaining = output.write_atomic, iter(range(completed_writes))

    def write_or_interrupt(path, content):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        write_atomic(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output, "write_atomic", write_or_interrupt)
        write_output_directory(out, SECOND, "report")
    write_output_directory(out, {"a.md": "a3"}, "report")
    assert read_tree(out) == {"a.md": "a3"}


@pytest.mark.parametrize("ledger", [b"", b"\xff\x00\xfe\n", b"x" * 5000, b"../mine\n.\ntables\n"])
def test_a_damaged_ledger_loses_nothing(out, ledger):
    (out.parent / "mine").write_text("mine")
    (out / LEDGER).write_bytes(ledger)
    with pytest.raises(AdaptbenchError, match=r"a\.md and tables/b\.md"):
        write_output_directory(out, SECOND, "report")
    write_output_directory(out, FIRST, "report")  # identical files need no replacement
    write_output_directory(out, SECOND, "report")
    assert read_tree(out) == SECOND and (out.parent / "mine").read_text() == "mine"


@pytest.mark.parametrize("is_dangling", [False, True])
def test_a_symbolic_link_is_neither_replaced_nor_removed(out, is_dangling):
    target = (out / "a.md").rename(out.parent / "target.md")
    (out / "a.md").symlink_to(out.parent / "absent" if is_dangling else target)
    with pytest.raises(AdaptbenchError, match=r"a\.md"):
        write_output_directory(out, SECOND, "report")
    write_output_directory(out, {}, "report")
    assert (out / "a.md").is_symlink() and target.read_text() == "a1"


def test_archiving_moves_only_the_listed_files(out, tmp_path):
    archive = tmp_path / "archive"
    archive_output(out, "export", archive)
    assert not archive.exists()
    (out / "a.md").write_text("edited")
    (out / "mine.md").write_text("mine")
    archive_output(out, "report", archive)
    assert [path.name for path in out.iterdir()] == ["mine.md"] and (archive / LEDGER).exists()
    write_output_directory(out, SECOND, "report")
    with pytest.raises(AdaptbenchError, match="already has"):
        archive_output(out, "report", archive)
    assert read_tree(archive) == FIRST | {"a.md": "edited"}


def test_an_edited_anchors_file_is_not_replaced(tmp_path):
    first = write_run(tmp_path / "first", families=["wind"], seeds=range(2))
    second = write_run(tmp_path / "second", SKILLS | {"flat": 2}, ["wind"], range(2))
    path = tmp_path / "out" / "anchors.csv"
    derive_anchors(first, path)
    derive_anchors(second, path)
    edited = path.read_text().replace("wind", "gust")
    path.write_text(edited)
    with pytest.raises(AdaptbenchError, match=r"edited.*anchors\.csv"):
        derive_anchors(first, path)
    assert path.read_text() == edited
    (ledger,) = path.parent.glob(".adaptbench*")
    ledger.unlink()
    derive_anchors(first, path)
    assert "wind" in path.read_text()
    assert (path.parent / "backup-1/anchors.csv").read_text() == edited
