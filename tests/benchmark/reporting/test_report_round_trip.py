"""What survives an export and an import: privileges, gaps, budgets and names."""

import json
import shutil

import pytest
from synthetic_runs import load_returns, read_rows, select_rows, write_run

from adaptbench.benchmark import AdaptbenchError
from adaptbench.benchmark.reporting import export
from adaptbench.benchmark.reporting.loading import matching

SKILLS = {"per-env": 2.0, "good": 0.9, "poor": 0.3}
NAMES = [
    *("日" * 100, "日" * 99 + "本", "Case", "case", "a b", "ab", "a  b", "\xe9", "e\u0301"),
    *("'x", "'=y", "=x", "#x", ".x", "-x", "a,b", 'a"b', "a/b", "..", "x.py", "x.json", "%41"),
    *("1", "01", "1.0", "reference", "all", "NaN", "method"),
]


def read_returns(report):
    return select_rows(read_rows(report.out / "tables/returns.csv"), episode=1)


def find_methods(report, **flags):
    return {row["method"] for row in select_rows(read_returns(report), **flags)}


def export_raw(tmp_path, *sources, name="export", **options):
    export(sources, tmp_path / name, raw=True, **options)
    return tmp_path / name / "json"


@pytest.mark.parametrize("source", ["export", "json", "files", "second export"])
def test_privileges_titles_and_previews_survive(tmp_path, write_tables, source):
    run = write_run(tmp_path / "run", SKILLS, ["ship"], preview=True, titles={"per-env": "Expert"})
    directory = export_raw(tmp_path, run)
    assert list(json.loads((directory / "per-env.json").read_text())) == ["ship"]
    sources = {
        "export": [directory.parent],
        "json": [directory],
        "files": sorted(directory.glob("*.json")),
        "second export": [export_raw(tmp_path, directory, name="again")],
    }
    report = write_tables(*sources[source])
    assert find_methods(report, best=True) == {"good"}
    assert find_methods(report, privileged=True) == {"per-env"}
    assert "Expert†" in str(report)
    assert "PREVIEW" in str(report)


@pytest.mark.parametrize("name", ["ppo-env", "ppo-oracle", "rma", "PPOenv", "ppo-env (3M)"])
def test_builtin_privileged_methods_never_win_in_a_score_file(tmp_path, write_tables, name):
    run = write_run(tmp_path / "run", {name: 2.0, "good": 0.9, "poor": 0.3}, ["ship"])
    report = write_tables(shutil.copy(run / "scores.csv", tmp_path))
    assert find_methods(report, best=True) == {"good"}
    assert find_methods(report, privileged=True) == {name}


def test_a_privileges_column_is_obeyed(tmp_path, write_tables):
    methods = [("mine", 30, "per_env"), ("rma", 20, "none"), ("other", 10, "")]
    lines = [f"{m},f,{seed},{r + seed / 10},{p}" for m, r, p in methods for seed in range(5)]
    (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,return,privileges", *lines]))
    report = write_tables(tmp_path / "s.csv")
    assert find_methods(report, best=True) == {"rma"}
    assert find_methods(report, privileged=True) == {"mine"}


def test_failed_seeds_stay_visible(tmp_path, write_tables):
    def get_status(method, family, seed):
        return "failed" if method == "poor" or (method, seed) == ("good", 1) else None

    run = write_run(tmp_path / "run", SKILLS | {"flat": 0.5}, ["ship"], get_status=get_status)
    report = write_tables(*export_raw(tmp_path, run).glob("*.json"))
    notes = " ".join(report.notes)
    assert "good on ship, seed 1 (failed: ValueError: boom)" in notes
    assert "poor on ship, seeds 0, 1, 2, 3 and 4 (failed" in notes
    assert "INCOMPLETE: 6 jobs" in report.contents.provenance
    assert not find_methods(report, best=True)


def test_fewer_seeds_than_another_method_are_a_gap(tmp_path, write_tables):
    seeds = {"full": [0, 1, 2, 3], "short": [0, 3], "renumbered": [7, 8, 9, 10]}
    lines = [f"{method},f,{seed},{seed}" for method in seeds for seed in seeds[method]]
    (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,return", *lines]))
    report = write_tables(tmp_path / "s.csv")
    assert "INCOMPLETE: 2 jobs" in report.contents.provenance
    assert any("short on f, seeds 1 and 2" in note for note in report.notes)


@pytest.mark.parametrize("missing_count", [100, 101])
@pytest.mark.parametrize("is_exported", [False, True])
def test_an_imported_method_with_many_missing_seeds_never_wins(
    tmp_path, write_tables, missing_count, is_exported
):
    lines = [f"full,f,{seed},{seed % 2}" for seed in range(missing_count + 3)]
    lines += [f"short,f,{seed},{50 + seed}" for seed in range(3)]
    source = tmp_path / "s.csv"
    source.write_text("\n".join(["method,family,seed,return", *lines]))
    report = write_tables(export_raw(tmp_path, source) if is_exported else source)
    assert not find_methods(report, best=True)
    assert find_methods(report, missing_jobs=missing_count) == {"short"}
    assert f"INCOMPLETE: {missing_count} jobs" in report.contents.provenance
    assert f"({missing_count} jobs missing)" in (report.out / "tables/headline.md").read_text()
    assert {row["method"] for row in read_rows(report.out / "missing.csv")} == {"short"}
    assert any("Missing: short" in note for note in report.notes)


def test_provenance_states_the_budgets_of_exported_methods_only(tmp_path, write_tables):
    directory = export_raw(tmp_path, write_run(tmp_path / "run", SKILLS, ["ship"]))
    text = write_tables(directory).contents.provenance
    assert "1M steps" in text and "200k steps per environment" in text and "Euler" in text
    assert "unknown" not in text
    (tmp_path / "s.csv").write_text("method,family,seed,return\nother,ship,0,1")
    text = write_tables(directory, tmp_path / "s.csv").contents.provenance
    assert "1M steps" in text and "unknown for other" in text


@pytest.mark.parametrize("together", [True, False])
def test_exports_of_different_budgets_are_ranked_apart(tmp_path, write_tables, together):
    runs = [
        write_run(tmp_path / "long", {"good": 0.9, "poor": 0.5}, ["ship"], budget=4_000_000),
        write_run(tmp_path / "short", {"flat": 0.3, "poor": 0.1}, ["ship"]),
    ]
    groups = [runs] if together else [[run] for run in runs]
    report = write_tables(*(export_raw(tmp_path, *g, name=f"e{i}") for i, g in enumerate(groups)))
    assert find_methods(report, best=True) == {"good (4M)", "flat (1M)"}


def test_exports_that_measure_different_things_are_refused(tmp_path, write_tables):
    euler = write_run(tmp_path / "euler", families=["ship"])
    rk4 = write_run(tmp_path / "rk4", {"other": 1}, ["ship"], physics="rk4")
    directory = export_raw(tmp_path, euler)
    with pytest.raises(AdaptbenchError, match="physics on ship"):
        write_tables(directory, export_raw(tmp_path, rk4, name="rk4-export"))
    export(euler, tmp_path / "normalised")
    with pytest.raises(AdaptbenchError, match="raw against normalised"):
        write_tables(directory, tmp_path / "normalised")


@pytest.mark.parametrize("axis", ["method", "family"])
def test_every_name_keeps_its_own_scores(tmp_path, axis):
    methods, families = (NAMES, ["ship"]) if axis == "method" else (["m"], NAMES)
    run = write_run(tmp_path / "run", dict.fromkeys(methods, 1), families, seeds=[0])
    directory = export_raw(tmp_path, run)
    assert len({file.name.lower() for file in directory.glob("*.json")}) == len(methods)
    sources, _ = matching.select_sources(directory, [])
    imported = {
        pair: [*returns.values()] for source in sources for pair, returns in source.scores.items()
    }
    assert imported.keys() == {(method, family) for method in methods for family in families}
    for (method, family), values in imported.items():
        assert values == pytest.approx(load_returns(run, method, family, 1).mean(axis=1))
    (copied,), _ = matching.select_sources(shutil.copy(run / "scores.csv", tmp_path), [])
    assert len(copied.scores) == len(NAMES)


def test_a_family_in_decomposed_unicode_finds_its_anchors(tmp_path, write_tables):
    family = "fe\u0301"
    run = write_run(tmp_path / "run", {"good": 0.9}, [family])
    (tmp_path / "anchors.csv").write_text(f"family,low,high\n{family},0,2")
    report = write_tables(run, anchors=tmp_path / "anchors.csv", families=[family])
    (row,) = select_rows(read_rows(report.out / "tables/scores.csv"), episode=1)
    assert float(row["estimate"]) == pytest.approx(load_returns(run, "good", family, 1).mean() / 2)
