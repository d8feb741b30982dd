"""Which runs can share a report, and how incomplete runs are reported."""

import json
import re

import pytest
from synthetic_runs import SKILLS, get_estimate, load_returns, read_rows, select_rows, write_run

from adaptbench.benchmark import AdaptbenchError

ONE_METHOD = {"good": 0.9}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"physics": "rk4"}, r"physics \(euler against rk4\)"),
        ({"physics": "rk4", "families": ["wind"]}, "physics"),
        ({"version": "1"}, "family version"),
        ({"split": "interleaved"}, "split"),
        ({"validation": True}, "validation"),
        ({"contexts": [[0.5, 0.5]] * 20}, "contexts"),
        ({"protocol": {"episodes": 2}}, "episodes in a trial"),
        ({"protocol": {"max_steps": 50}}, "episode length"),
        ({"protocol": {"max_steps": 50}, "families": ["wind"]}, "max_steps"),
        ({"protocol": {"rewards_visible": False}}, "rewards_visible"),
    ],
)
def test_runs_that_measure_different_things_are_never_merged(tmp_path, write_tables, other, cause):
    a = write_run(tmp_path / "a", ONE_METHOD, ["ship"], range(2))
    b = write_run(tmp_path / "b", {"poor": 0.3}, **{"families": ["ship"], "seeds": [0]} | other)
    for sources in [(a, b), (a / "scores.csv", b / "scores.csv")]:
        with pytest.raises(AdaptbenchError, match=f"cannot share a report.*{cause}"):
            write_tables(*sources)


def test_a_run_split_by_seeds_or_families_gives_the_same_report(tmp_path, write_tables):
    single_run = write_tables(write_run(tmp_path / "whole"))
    parts = write_tables(
        write_run(tmp_path / "a", seeds=[2, 3, 4]),
        write_run(tmp_path / "b", families=["ship", "swim"], seeds=[0, 1, 2]),
        write_run(tmp_path / "c", families=["wind", "legs"], seeds=[0, 1]),
    )
    for actual, expected in zip(parts.files, single_run.files, strict=True):
        assert actual.read_bytes() == expected.read_bytes()


def test_conflicting_runs_are_named(tmp_path, write_tables):
    a = write_run(tmp_path / "a", ONE_METHOD, ["ship"], [0, 1], options={"lr": 2})
    with pytest.raises(AdaptbenchError, match=r"'good' on 'ship' \(seed 1, test environment 15"):
        write_tables(a, write_run(tmp_path / "b", {"good": 0.5}, ["ship"], [1]))
    for name, options in (("other", {"lr": 1}), ("older", None)):
        run = write_run(tmp_path / name, ONE_METHOD, ["ship"], [2], options=options)
        with pytest.raises(AdaptbenchError, match="other options"):
            write_tables(a, run)


def test_families_that_opt_out_of_the_protocol_are_marked(tmp_path, write_tables):
    run = write_run(tmp_path / "run", families=["ship"], reward_only=True, observable_context=True)
    for file in (write_tables(run).out / "tables").glob("*.md"):
        assert "only the reward varies on ship" in file.read_text()
        assert "the context is observable on ship" in file.read_text()


def test_different_budgets_are_labelled_and_not_ranked_together(tmp_path, write_tables):
    large = write_run(tmp_path / "large", families=["ship"])
    small = write_run(tmp_path / "small", {"good": 5, "poor": 4.99}, ["ship"], budget=10_000)
    result = write_tables(small, large)
    rows = select_rows(read_rows(result.out / "tables/returns.csv"), episode=1)
    assert [row["method"] for row in rows[:3]] == ["good (10k)", "poor (10k)", "good (1M)"]
    assert [row["method"] for row in select_rows(rows, best=True)] == ["good (1M)"]
    pairs = {(row["method"], row["against"]) for row in read_rows(result.out / "differences.csv")}
    assert all(("(1M)" in a) == ("(1M)" in b) for a, b in pairs) and len(pairs) == 6


def test_a_method_that_lacks_a_family_gets_no_aggregate(tmp_path, write_tables):
    def get_status(method, family, seed):
        return "pending" if (method, family) == ("good", "wind") else None

    run = write_run(tmp_path / "run", get_status=get_status)
    result = write_tables(run)
    assert {row["method"] for row in read_rows(result.out / "summary.csv")} == set(SKILLS) - {
        "good"
    }
    assert not select_rows(read_rows(result.out / "differences.csv"), method="good", family="")
    assert (
        len(select_rows(read_rows(result.out / "tables/returns.csv"), method="good", episode=1))
        == 3
    )
    assert re.search("good on wind.*0, 1, 2, 3 and 4.*pending", " ".join(result.notes))
    assert any("--families legs ship swim" in note for note in result.notes)
    assert "so far: no clear winner" in result.contents.summary["Who wins?"][0]
    assert "jobs of good are missing" in result.contents.summary["Who wins?"][0]
    best = select_rows(read_rows(result.out / "tables/headline.csv"), best=True)
    assert [row["family"] for row in best] == ["ship", "swim", "legs"]


def test_an_unfinished_run_reports_its_finished_jobs(tmp_path, write_tables):
    def get_status(method, family, seed):
        if (method, family, seed) == ("poor", "ship", 1):
            return "failed"
        return "pending" if family == "legs" or (family == "wind" and seed > 2) else None

    run = write_run(tmp_path / "run", get_status=get_status)
    (run / "jobs/0/ship/0/record.json").write_text("{")
    result = write_tables(run)
    notes = "\n".join(result.notes)
    assert "poor on ship, seed 1 (failed: ValueError: boom)" in notes
    assert "no scores on legs" in notes and "jobs/0/ship/0/record.json cannot be read" in notes
    assert (
        "INCOMPLETE: 43 jobs" in result.contents.provenance
        and "3–5 seeds" in result.contents.provenance
    )
    by_family = select_rows(read_rows(result.out / "tables/scores.csv"), method="poor", episode=1)
    mean, low, high = get_estimate(
        read_rows(result.out / "summary.csv"), method="poor", episode=1, metric="mean"
    )
    assert low < mean < high
    assert mean == pytest.approx(sum(float(row["estimate"]) for row in by_family) / 3)


def test_an_incomplete_seed_is_reported_and_excluded(tmp_path, write_tables):
    run = write_run(tmp_path / "run", ONE_METHOD, ["ship"])
    others = load_returns(run, "good", "ship", 1)[[0, 1, 3, 4]]
    lines = (run / "scores.csv").read_text().splitlines()
    kept = [line for line in lines if not line.startswith("good,ship,test,17,2,3,")]
    (run / "scores.csv").write_text("\n".join(kept))
    result = write_tables(run)
    assert "(seed 2, test environment 17, episode 3)" in result.notes[0]
    assert get_estimate(read_rows(result.out / "tables/returns.csv"), episode=1)[
        0
    ] == pytest.approx(others.mean())


def test_a_run_that_cannot_be_read_is_refused_with_the_cause(tmp_path, write_tables):
    run = write_run(tmp_path / "run", ONE_METHOD, ["ship"], [0], get_status=lambda *job: "pending")
    manifest = json.loads((run / "manifest.json").read_text())
    for content, message in [
        (manifest, "no scores to report"),
        (manifest | {"format": manifest["format"] + 1}, "upgrade adaptbench"),
        (manifest | {"jobs": 3}, "not a run's manifest: jobs"),
        ([], "must hold a JSON object"),
    ]:
        (run / "manifest.json").write_text(json.dumps(content))
        with pytest.raises(AdaptbenchError, match=message):
            write_tables(run)
    (run / "manifest.json").unlink()
    with pytest.raises(AdaptbenchError, match="not a run directory"):
        write_tables(run)
    with pytest.raises(AdaptbenchError, match="no run directory or score file"):
        write_tables(tmp_path / "nowhere")
