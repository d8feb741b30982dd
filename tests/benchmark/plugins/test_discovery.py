"""Discovery of methods and families, and which of their source is in a job's key."""

import ast
import sys
from pathlib import Path

import pytest
from runner_tools import (
    TOY_PLUGIN,
    read_manifest_json,
    read_record_json,
    read_score_rows,
    run_tiny_suite,
    write_plugin,
)

import adaptbench.methods
from adaptbench.benchmark import AdaptbenchError
from adaptbench.benchmark.plugins.fingerprint import compute_fingerprint
from adaptbench.benchmark.plugins.methods import create_method_registry, find_methods
from adaptbench.benchmark.storage.layout import get_directory_name

FAMILY_SOURCE = """
import gymnasium, random
from adaptbench.environments import GymFamily

def make(gravity):
    return gymnasium.make("Pendulum-v1", g=gravity)

family = GymFamily("pendulum", make, train=[8.0, 9.0, 10.0], test=[12.0])
"""
SCALAR_ACTIONS = "np.zeros((len(obs), 1))"


@pytest.fixture
def methods_directory(tmp_path):
    """A second directory of the `methods` package, so that the checkout is not modified."""
    directory = tmp_path / "methods"
    directory.mkdir()
    adaptbench.methods.__path__.append(str(directory))
    yield directory
    adaptbench.methods.__path__.remove(str(directory))
    for file in directory.glob("*.py"):
        sys.modules.pop(f"adaptbench.methods.{file.stem}", None)


@pytest.fixture
def installed_package(tmp_path, monkeypatch):
    """A package as pip installs it, with an entry point of each kind."""
    site = tmp_path / "site-packages"
    write_plugin(
        site / "lab/method.py", "lab", top="from .parts import UP", act=f"{SCALAR_ACTIONS} + UP"
    )
    (site / "lab/__init__.py").touch()
    (site / "lab/parts.py").write_text("import numpy\nUP = numpy.loadtxt(__file__ + '.txt')\n")
    (site / "lab/parts.py.txt").write_text("1")
    (site / "lab/family.py").write_text(FAMILY_SOURCE)
    (info := site / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[adaptbench.methods]\nlab = lab.method:M\n[adaptbench.families]\npendulum = lab.family\n"
    )
    monkeypatch.syspath_prepend(site)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "lab"]:
        del sys.modules[name]


def test_a_file_in_the_methods_package_runs_by_name_or_by_path(methods_directory, tmp_path):
    file = write_plugin(methods_directory / "mine.py", "mine", top="from .references import Zero")
    write_plugin(methods_directory / "_draft.py", "draft")
    assert run_tiny_suite(tmp_path / "run", methods=["mine"], seeds=1).ran == 1
    assert run_tiny_suite(tmp_path / "run", methods=[file], seeds=1).reused == 1
    assert "draft" not in create_method_registry().names


def test_entry_points_give_methods_and_families(installed_package, tmp_path):
    out = tmp_path / "run"
    assert run_tiny_suite(out, methods=["lab"], families=["pendulum"], seeds=1).ran == 1
    assert set(read_record_json(out, "lab", "pendulum")["inputs"]["source"]) == {
        "lab",
        "lab.method",
        "lab.parts",
    }


def test_a_package_directory_is_a_plugin(tmp_path):
    write_plugin(
        tmp_path / "pack/inner.py", "packed", top="from . import parts", act="obs * parts.UP"
    )
    (tmp_path / "pack/parts.py").write_text("UP = 1\n")
    (tmp_path / "pack/__init__.py").write_text("from .inner import M\n")
    assert run_tiny_suite(tmp_path / "run", methods=[tmp_path / "pack"], seeds=1).ran == 1


def test_a_plugin_may_be_named_like_a_module_that_it_imports(tmp_path):
    files = [
        write_plugin(
            tmp_path / f"{name}.py", f"my-{name}", f"{name}.{attribute}", top=f"import {name}"
        )
        for name, attribute in (("random", "seed"), ("psutil", "Process"))
    ]
    assert run_tiny_suite(tmp_path / "run", methods=files[:1], seeds=1).ran == 1
    assert run_tiny_suite(tmp_path / "run", methods=files[1:], seeds=1).ran == 1


def test_an_edited_family_file_reruns_under_another_version(tmp_path):
    file, out, versions = tmp_path / "family.py", tmp_path / "run", []
    for text in (FAMILY_SOURCE, FAMILY_SOURCE.replace("g=gravity", "g=2 * gravity")):
        file.write_text(text)
        assert run_tiny_suite(out, methods=["zero"], families=[file], seeds=1).ran == 1
        versions.append(read_manifest_json(out)["families"]["pendulum"]["version"])
    assert versions[0] != versions[1]


def test_a_family_with_unseeded_contexts_is_caught(tmp_path):
    (file := tmp_path / "family.py").write_text(
        FAMILY_SOURCE.replace("12.0", "12 + random.random()")
    )
    (failure,) = run_tiny_suite(tmp_path / "run", methods=["zero"], families=[file], seeds=1).failed
    assert "drawn without a seed" in failure


def test_a_family_whose_context_does_nothing_is_refused_before_any_work(tmp_path):
    (file := tmp_path / "family.py").write_text(FAMILY_SOURCE.replace("g=gravity", "g=10"))
    with pytest.raises(AdaptbenchError, match="family pendulum"):
        run_tiny_suite(tmp_path / "run", methods=["zero"], families=[file])
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ({"top": "import not_installed"}, r"No module named 'not_installed' \(bad.py, line 4\)"),
        ({"top": "def ("}, "SyntaxError"),
        ({"top": "raise SystemExit"}, "SystemExit"),
        ({"body": "privileges = ('per-env',)"}, "did you mean 'per_env'"),
        ({"body": "privileges = 'per_env'"}, "must be a tuple"),
        ({"body": "class Config: lr = 1"}, "must be a dataclass"),
        ({"body": "name = ''"}, "printable characters"),
    ],
)
def test_a_broken_plugin_names_its_file_and_cause(tmp_path, code, cause):
    with pytest.raises(AdaptbenchError, match=f"bad.py is broken: .*{cause}"):
        find_methods(write_plugin(tmp_path / "bad.py", "bad", **code))


def test_broken_plugins_do_not_stop_the_others(methods_directory, tmp_path, capsys):
    write_plugin(methods_directory / "idle.py", "idle", top="1 / 0")
    write_plugin(methods_directory / "asked.py", "asked-for", top="1 / 0")
    bad = write_plugin(tmp_path / "bad.py", "bad", top="1 / 0")
    late = write_plugin(tmp_path / "late.py", "late", body="def min_budget(self, task): 1 / 0")
    result = run_tiny_suite(tmp_path / "run", methods=[bad, "asked-for", late, "zero"], seeds=1)
    assert result.ran == 1
    for name, failure in zip(("bad.py", "asked-for", "late"), result.failed, strict=True):
        assert name in failure and "ZeroDivisionError" in failure
    assert "adaptbench.methods.idle is broken" in capsys.readouterr().err


def test_duplicate_plugin_names_are_an_error(tmp_path):
    files = [write_plugin(tmp_path / f"{stem}.py", "twin") for stem in "ab"]
    with pytest.raises(AdaptbenchError, match=r"'twin' in .*b.py has the same name as .*a.py"):
        run_tiny_suite(tmp_path / "run", methods=files)
    with pytest.raises(AdaptbenchError, match=r"same name as one in adaptbench\.methods\.ref"):
        run_tiny_suite(tmp_path / "run", methods=[write_plugin(tmp_path / "c.py", "zero")])


def test_fingerprints_distinguish_code_and_match_the_released_value():
    snippets = [
        "x = 0",
        "x = False",
        "x = None",
        "x = ''",
        "x = 0.0",
        "x = f'{a}'",
        "x = f'{a!r}'",
    ]
    assert len({compute_fingerprint(ast.parse(code)) for code in snippets}) == len(snippets)
    # The value under Python 3.11, 3.12 and 3.13. Another would invalidate every stored result.
    code = "def f(a, *, b=None):\n    'Doc.'\n    return f'é{a:>{b}}' 'x'\nclass C: pass"
    assert compute_fingerprint(ast.parse(code)) == "2f1dfe96b514977d"


def test_labels_stay_text_and_inside_the_run_directory(tmp_path):
    labels = ["=1+1", "../../up", 'a_b & <c> 50% $x$, "q" [red]', "Toy", "v1.2", "é"]
    suite = tmp_path / "suite.toml"
    tables = "".join(f"'{label}' = {{ method = '{TOY_PLUGIN}' }}\n" for label in labels)
    suite.write_text(f"extends = 'smoke'\n[labels]\n{tables}")
    out = tmp_path / "run"
    run_tiny_suite(out, suite, methods=labels, seeds=1, set={"v1.2.scale": 2})
    assert list(dict.fromkeys(row["method"] for row in read_score_rows(out))) == [
        "'=1+1",
        *labels[1:],
    ]
    assert list(read_manifest_json(out)["methods"]) == labels
    assert len(list(out.glob("jobs/*/spaceship/seed-0/record.json"))) == len(labels)
    assert read_record_json(out, "v1.2")["inputs"]["options"]["scale"] == 2
    assert get_directory_name("Toy").lower() != get_directory_name("toy")
    assert all(
        Path(get_directory_name(name)).name not in ("", ".", "..") for name in ("..", ".", "/")
    )


def test_data_files_of_an_installed_plugin_are_tracked(installed_package, tmp_path):
    for value, expected_count in (("1", 1), ("1", 0), ("2", 1)):
        (tmp_path / "site-packages/lab/parts.py.txt").write_text(value)
        result = run_tiny_suite(tmp_path / "run", methods=["lab"], families=["pendulum"], seeds=1)
        assert result.ran == expected_count
