"""A stored result becomes stale when one of the user's files that produced it changes."""

import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from runner_tools import (
    TINY_SUITE,
    read_manifest_json,
    read_record_json,
    read_score_rows,
    run_tiny_suite,
    write_plugin,
)

from adaptbench.benchmark import AdaptbenchError, report

PLUGIN_DIRECTORY = "os.path.dirname(__file__)"


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_one_job(file="p.py", **flags):
    return run_tiny_suite(Path("run"), **{"methods": [file], "seeds": 1} | flags)


def get_diagnostics():
    return read_record_json(Path("run"), "p")["findings"]["diagnostics"]


def write_inputs(**values):
    for name, value in values.items():
        if name == "native":
            safetensors.numpy.save_file({"value": np.array([value])}, "native.safetensors")
        elif name == "listed":
            Path("listed").mkdir(exist_ok=True)
            Path(f"listed/{value}.txt").write_text(str(value))
        elif name in ("lazy", "dynamic"):
            Path(f"{name}_module.py").write_text(f"VALUE = {value}\n")
        else:
            Path(f"{name}.txt").write_text(str(value))


def test_each_way_of_reading_a_file_is_tracked():
    readers = {
        "lazy": "lazy_module.VALUE",
        "dynamic": "importlib.import_module('dynamic_module').VALUE",
        "native": "safetensors.numpy.load_file('native.safetensors')['value'][0]",
        "listed": "max(int(file.read_text()) for file in Path('listed').glob('*.txt'))",
        "imported": "IMPORTED",
        "staged": "ctx.stage('s', 0, lambda: {'v': np.loadtxt('staged.txt')})['v']",
    }
    top = (
        "import importlib, safetensors.numpy\nfrom pathlib import Path\nlazy import lazy_module\n"
        f"IMPORTED = np.loadtxt({PLUGIN_DIRECTORY} + '/imported.txt')"
    )
    arguments = ", ".join(f"{name}={code}" for name, code in readers.items())
    write_plugin(Path("p.py"), "p", f"ctx.diagnose({arguments})", top=top)
    expected = dict.fromkeys(readers, 1)
    write_inputs(**expected)
    assert run_one_job().ran == 1
    write_inputs(unrelated=1)
    assert run_one_job().ran == 0
    for name in readers:
        write_inputs(**{name: 2})
        expected[name] = 2
        assert run_one_job().ran == 1, name
        assert get_diagnostics() == expected
    write_inputs(staged=1)
    assert run_one_job().ran == 0  # the earlier result is restored
    assert get_diagnostics()["staged"] == 1


def test_files_that_a_job_writes_are_not_inputs():
    train = (
        "open('trace.txt', 'a').write('x'); open('trace.txt').read(); "
        "file = tempfile.NamedTemporaryFile(); open(file.name).read(); file.close()"
    )
    write_plugin(Path("p.py"), "p", train, top="import tempfile")
    assert run_one_job(seeds=2).ran == 2
    assert run_one_job(seeds=2).ran == 0


def test_data_follows_a_plugin_that_is_moved():
    write_plugin(
        Path("old/p.py"), "p", f"ctx.diagnose(value=np.loadtxt({PLUGIN_DIRECTORY} + '/data.txt'))"
    )
    Path("old/data.txt").write_text("1")
    run_one_job("old/p.py")
    shutil.move("old", "new")
    assert run_one_job("new/p.py").ran == 0
    shutil.copytree("new", "copy")
    Path("copy/data.txt").write_text("2")
    assert run_one_job("copy/p.py").ran == 1
    assert get_diagnostics() == {"value": 2}


def test_an_included_mujoco_file_is_part_of_the_key(capsys):
    model = (files("gymnasium") / "envs/mujoco/assets/hopper.xml").read_text()
    Path("included.xml").write_text(model)
    Path("robot.xml").write_text('<mujoco><include file="included.xml"/></mujoco>')
    Path("suite.toml").write_text(
        f'extends = "{TINY_SUITE}"\n[family.robot]\nenv = "Hopper-v5"\n'
        'kwargs = { xml_file = "./robot.xml" }\ntrain = { mass = 1.0 }\ntest = { mass = 1.5 }'
    )
    flags = {"suite": "suite.toml", "families": ["robot"]}
    run_one_job("random", **flags)
    before = read_score_rows(Path("run"))
    assert run_one_job("random", **flags).ran == 0
    Path("included.xml").write_text(model.replace('gear="200.0"', 'gear="10.0"'))
    assert run_one_job("random", **flags).ran == 1
    assert "MuJoCo model" in capsys.readouterr().err
    assert read_score_rows(Path("run")) != before


def test_force_trains_again_without_cached_stages(monkeypatch):
    stage = "ctx.stage('s', 0, lambda: {'v': float(os.environ['VALUE'])})"
    write_plugin(Path("p.py"), "p", f"ctx.diagnose(value={stage}['v'])")
    monkeypatch.setenv("VALUE", "1")
    run_one_job()
    monkeypatch.setenv("VALUE", "not a number")
    assert run_one_job().ran == 0
    assert run_one_job(force=True).failed
    monkeypatch.setenv("VALUE", "2")
    assert run_one_job().ran == 1  # the result that --force archived is not restored
    assert get_diagnostics() == {"value": 2}


def test_a_changed_default_from_outside_the_file_invalidates_results(monkeypatch):
    body = "Config = make_dataclass('Config', [('gain', str, os.environ['GAIN'])])"
    write_plugin(Path("p.py"), "p", top="from dataclasses import make_dataclass", body=body)
    for gain in ("1", "2"):
        monkeypatch.setenv("GAIN", gain)
        assert run_one_job().ran == 1


def test_stale_jobs_outside_the_run_are_not_moved_and_are_valid_after_an_undo():
    file = write_plugin(Path("p.py"), "p", act="obs * 0 + 1")
    original = file.read_text()
    run_one_job(seeds=2)
    expected = read_score_rows(Path("run"))
    file.write_text(original.replace("+ 1", "+ 2"))
    run_one_job()
    assert [job["status"] for job in read_manifest_json(Path("run"))["jobs"]] == ["done", "stale"]
    assert not read_score_rows(Path("run"), seed=1) and read_record_json(Path("run"), "p", seed=1)
    assert any("seed 1 (stale" in note for note in report("run", "out", figures=False).notes)
    file.write_text(original)
    assert run_one_job().ran == 0
    assert read_score_rows(Path("run")) == expected


def test_a_report_omits_stale_scores_and_an_old_report_is_archived():
    write_plugin(Path("p.py"), "p", "np.loadtxt('data.txt')")
    write_inputs(data=1)
    run_one_job(methods=["p.py", "zero"])
    report("run", "run/report", figures=False)
    Path("run/report/notes.txt").write_text("mine")
    write_inputs(data=2)

    def list_methods(**flags):
        report("run", "out", figures=False, **flags)
        return {line.split(",")[0] for line in Path("out/summary.csv").read_text().splitlines()[1:]}

    assert list_methods() == {"zero"}
    assert "data.txt" in Path("out/report.md").read_text()
    assert "p (stale)" in str(report("run", "out", figures=False, include_stale=True))
    with pytest.raises(AdaptbenchError, match="--include-stale"):
        list_methods(methods="p")
    run_one_job()
    assert [file.name for file in Path("run/report").rglob("*.*")] == ["notes.txt"]
    assert Path("run/superseded/report/index.html").exists()


def test_built_in_jobs_depend_on_no_file_of_the_installation():
    run_tiny_suite(Path("run"), methods=["pdvf"], families=["swimmer"], seeds=1)
    dependencies = read_record_json(Path("run"), "pdvf", "swimmer")["dependencies"]
    assert dependencies == {"roots": {}, "sources": {}, "files": {}}
