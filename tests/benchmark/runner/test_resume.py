"""Which stored results are reused, and that scores depend only on the seed."""

import json
import random
import re
import shutil

import numpy as np
import pytest
from runner_tools import (
    TOY_PLUGIN,
    read_all_files,
    read_manifest_json,
    read_record_json,
    read_score_rows,
    read_scores_csv,
    run_tiny_suite,
    write_plugin,
)

from adaptbench.benchmark import AdaptbenchError


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("finished") / "run"
    result = run_tiny_suite(out)
    assert (result.ran, result.reused, result.failed) == (2, 0, [])
    return out


@pytest.fixture
def out(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def test_scores_file_has_a_row_for_each_environment_seed_and_episode(finished_run):
    assert read_scores_csv(finished_run).startswith(
        "method,family,split,env,seed,episode,return,trials\n"
    )
    keys = {
        (row["split"], int(row["env"]), int(row["seed"]), int(row["episode"]))
        for row in read_score_rows(finished_run)
    }
    assert len(read_score_rows(finished_run)) == len(keys)
    assert keys == {
        ("train" if env < 15 else "test", env, seed, episode)
        for env in range(20)
        for seed in (0, 1)
        for episode in (1, 2, 3)
    }
    returns = [
        [row["return"] for row in read_score_rows(finished_run, seed=seed)] for seed in (0, 1)
    ]
    assert returns[0] != returns[1]


def test_scores_ignore_workers_order_other_methods_cached_stages_and_global_state(
    finished_run, tmp_path, monkeypatch
):
    monkeypatch.setenv("TOY_SYNC_DIRECTORY", str(tmp_path))
    random.seed(5)
    np.random.seed(5)
    out = tmp_path / "run"
    methods = [f"first={TOY_PLUGIN}", "random", TOY_PLUGIN]
    run_tiny_suite(out, methods=methods, set={"first.scale": 2}, seeds=[1, 0], workers=1)
    assert read_score_rows(out, method="toy") == read_score_rows(finished_run)
    assert (
        read_score_rows(out, method="first", seed=0)[0]["return"]
        != read_score_rows(finished_run, seed=0)[0]["return"]
    )
    phases = (tmp_path / "phases").read_text().splitlines()
    assert [phase for phase in phases if "stage" in phase] == ["stage 1", "stage 0"]
    assert read_record_json(out)["steps"] == read_record_json(out, "first")["steps"] == 14


def test_records_alone_are_reused_after_the_plugin_moves(out, finished_run, tmp_path):
    for file in out.rglob("*"):
        if file.is_file() and file.name != "record.json":
            file.unlink()
    moved_plugin = shutil.copy(TOY_PLUGIN, tmp_path / "renamed.py")
    result = run_tiny_suite(out, methods=[moved_plugin])
    assert (result.ran, result.reused) == (0, 2)
    assert read_scores_csv(out) == read_scores_csv(finished_run)


def test_more_seeds_methods_and_families_add_only_the_missing_jobs(out, finished_run):
    assert run_tiny_suite(out, seeds=3).ran == 1
    assert run_tiny_suite(out, methods=["zero"], families=["spaceship-thrust"], seeds=[7]).ran == 1
    jobs = [
        (job["method"], job["family"], job["seed"], job["status"])
        for job in read_manifest_json(out)["jobs"]
    ]
    assert sorted(jobs) == [
        *[("toy", "spaceship", seed, "done") for seed in range(3)],
        ("zero", "spaceship-thrust", 7, "done"),
    ]
    assert read_score_rows(out, method="toy", seed=1) == read_score_rows(finished_run, seed=1)
    assert len(read_score_rows(out)) == 4 * 60


def test_each_job_keeps_the_commit_that_produced_it(out):
    stored = read_record_json(out) | {"commit": "older"}
    (out / "jobs/toy/spaceship/seed-0/record.json").write_text(json.dumps(stored))
    run_tiny_suite(out)
    assert [job["commit"] for job in read_manifest_json(out)["jobs"]] == [
        "older",
        read_record_json(out, seed=1)["commit"],
    ]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"set": {"toy.inner.shift": 0.5}}, r"options.*inner.shift 0.0 -> 0.5"),
        ({"budget": "9e3"}, r"budget.*8000 -> 9000"),
        ({"trials": 2}, r"protocol.*test_trials 1 -> 2"),
        ({"split": "interleaved"}, r"family.*train"),
    ],
)
def test_a_change_reruns_prints_its_reason_and_can_be_undone(
    out, finished_run, capsys, change, reason
):
    assert run_tiny_suite(out, **change).ran == 2
    assert re.search(reason, capsys.readouterr().err)
    assert len(list(out.glob("superseded/toy/spaceship/*/*/weights.safetensors"))) == 2
    assert run_tiny_suite(out).ran == 0
    assert read_scores_csv(out) == read_scores_csv(finished_run)


def test_an_option_set_to_its_default_changes_nothing(out):
    assert run_tiny_suite(out, set={"toy.scale": 1, "toy.inner.steps": 7.0}).ran == 0


def test_only_edits_to_imported_modules_invalidate_results(tmp_path, capsys):
    file = write_plugin(tmp_path / "p.py", "p", top="from lib.speeds import UP", act="obs * 0 + UP")
    (tmp_path / "lib").mkdir()
    helper = tmp_path / "lib/speeds.py"
    helper.write_text("UP = 1\n")
    out = tmp_path / "run"
    run_tiny_suite(out, methods=[file], seeds=1)
    before = read_scores_csv(out)
    (tmp_path / "lib/unused.py").write_text("UP = 3\n")
    assert run_tiny_suite(out, methods=[file], seeds=1).ran == 0
    helper.write_text("UP = 2\n")
    assert run_tiny_suite(out, methods=[file], seeds=1).ran == 1
    assert re.search(r"p: .*source.*lib\.speeds", capsys.readouterr().err)
    assert read_scores_csv(out) != before


def test_an_edit_during_a_run_does_not_reach_its_jobs(tmp_path):
    helper = tmp_path / "helper.py"
    helper.write_text("UP = 1\n")
    (tmp_path / "data.txt").write_text("beside")
    train = (
        f"import helper; ctx.diagnose(up=helper.UP); open({str(helper)!r}, 'w').write('UP = 2'); "
        "assert open(os.path.dirname(__file__) + '/data.txt').read() == 'beside'"
    )
    out = tmp_path / "run"
    assert not run_tiny_suite(
        out, methods=[write_plugin(tmp_path / "p.py", "p", train)], workers=1
    ).failed
    assert helper.read_text() == "UP = 2"
    assert read_record_json(out, "p", seed=1)["findings"]["diagnostics"] == {"up": 1}


def test_damaged_files_are_computed_again(out, finished_run, capsys):
    damaged = [out / "jobs/toy/spaceship/seed-0/record.json", out / "manifest.json"]
    for file in (*damaged, out / "scores.csv", *out.glob("stages/*.safetensors")):
        file.write_bytes(file.read_bytes()[:-30] + b"\xff")
    assert run_tiny_suite(out).ran == 1
    assert "damaged" in capsys.readouterr().err
    assert read_scores_csv(out) == read_scores_csv(finished_run)


def test_a_dry_run_lists_what_is_missing_and_writes_nothing(out, tmp_path, capsys):
    before = read_all_files(out)
    run_tiny_suite(out, methods=[TOY_PLUGIN, "ppo-env"], seeds=3, dry_run=True)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[1][:5] == ["toy", "spaceship", "2", "2", "8,000"]
    assert lines[2][:7] == ["ppo-env", "spaceship", "0", "1", "2", "0", "8,000"]
    assert re.match(r"4 of 6 .* 32,000 ", " ".join(lines[3]))
    run_tiny_suite(out, budget=9000, dry_run=True)
    assert before == read_all_files(out)
    run_tiny_suite(tmp_path / "new", dry_run=True)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["scores.csv", "manifest.json", "thesis.tex"])
def test_a_directory_of_other_files_is_not_modified(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(AdaptbenchError, match="run directory"):
        run_tiny_suite(tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


def test_a_later_format_is_refused(out):
    (out / "manifest.json").write_text(json.dumps(read_manifest_json(out) | {"format": 99}))
    with pytest.raises(AdaptbenchError, match=r"format 99.*adaptbench"):
        run_tiny_suite(out)
