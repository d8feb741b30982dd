"""Importing and exporting scores."""

import json

import numpy as np
import pytest
from rliable import metrics
from synthetic_runs import (
    FAMILIES,
    SPECIAL_NAME,
    get_estimate,
    load_returns,
    read_rows,
    select_rows,
    write_run,
)

from adaptbench.benchmark import AdaptbenchError
from adaptbench.benchmark.reporting import export
from adaptbench.benchmark.reporting.analysis.anchors import read_anchors
from adaptbench.benchmark.reporting.loading import delimited, model
from adaptbench.benchmark.reporting.loading.sources import read_source

CLEAN = "method,family,seed,return\nRL²,ant,0,1234.5\nRL²,ant,1,-0.25\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-8-sig") * 2,
        SEMICOLONS,
        SEMICOLONS.replace("\n", ";a, b, c, d, e, f\n"),
        CLEAN.replace("\n", ",a; b; c; d; e; f\n"),
        "method;notes, if any;family;seed;return\nRL²;;ant;0;1.234,5\nRL²;;ant;1;-0,25",
        CLEAN.replace("1234.5", '"1,234.50"'),
        SEMICOLONS.replace("1234", "1\u202f234").replace(".", ","),
        f"```csv\n{CLEAN}```\n",
        "# " + CLEAN + "# a comment, with a comma\n",
        "sep=;\n" + SEMICOLONS.replace(".", ","),
        "Returns, by method and seed\n,,,\n\n" + CLEAN + ",,,\n# done\n",
        CLEAN + CLEAN,
        CLEAN.replace("\n", ",,\n"),
        '"Return","Note","SEED","Family","Method"\n1.2345e3,"a, b",0.0,ant,RL²\n−.25,,01,ant,RL²',
        ",method,family,seed,return,env,split\n0,RL²,ant,0,1234.5,,Test\n1,RL²,ant,1,-0.25,,test",
    ],
)
def test_csv_dialects_and_encodings_give_the_same_scores(tmp_path, content):
    (tmp_path / "s.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    (source,) = read_source(tmp_path / "s.csv")
    expected = {("test", "all", "0", 1): 1234.5, ("test", "all", "1", 1): -0.25}
    assert source.scores == {("RL²", "ant"): expected}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "RL²,ant,2,NaN", "line 4: the return 'NaN' is not a finite"),
        (CLEAN + "RL²,ant,2,1e200", "line 4: the return '1e200'"),
        (CLEAN + "RL²,ant,2,", "line 4: the return is empty"),
        (CLEAN + "RL²,ant,1,3", r"line 4: 'RL²' on 'ant' \(seed 1, episode 1\).*-0.25 on line 3"),
        (CLEAN + "RL²,ant,2,1,5", "line 4: the header has 4 cells, but this row 5"),
        (CLEAN + 'RL²,ant,2,"1,234"', "'1,234' is ambiguous"),
        (CLEAN + 'RL²,ant,2,"3', "unexpected end of data"),
        (CLEAN + "RL²,Ant,2,3", "'Ant' is nearly the same as 'ant'"),
        (CLEAN + "RL2,ant,2,3", "'RL2' is nearly the same as 'RL²'"),
        (CLEAN + "RL²,ant,mean,3", "the seed 'mean' is not a whole number"),
        (CLEAN + "\x1b[2J,ant,2,3", "control code"),
        ("method;family;seed;return\na;f;0;1.234\na;f;1;987", "'1.234' is ambiguous"),
        ("method;family;seed;return\na;f;0;1,234\na;f;1;987", "'1,234' is ambiguous"),
        ("method,family,seed,return,episode\na,f,0,1,0", "episodes count from 1"),
        ("method,family,seed,return,split\na,f,0,1,val", "train or test, not 'val'"),
        ("method,family,seed,return,split\na,f,0,1,train", "no scores to report"),
        ("method,family,seed,return,return\na,f,0,1,2", "more than one column named 'return'"),
        ("method,family,seed,score\na,f,0,1", "no column named return:"),
        ("method,family,seed,return\n", "holds no scores"),
        ("", "no column named"),
        (b"PK\x03\x04\x14\x00\x06\x00\x08\x00\x81", "save it as UTF-8"),
        (CLEAN.encode("utf-16")[:-1], "save it as UTF-8"),
        ("method;family;seed;return\na;f;0;2.210\na;f;1;9,5", "line 2.*2210 if.*thousands.*2,210"),
        ("method;family;seed;return\na;f;0;2.5\na;f;1;9,5", "line 3.*decimal mark is '.'"),
        (CLEAN + 'RL²,ant,2,"1,23,4"', "not a finite number"),
        ("method,family,seed,return,privileges\na,f,0,1,yes", "line 2: the privileges 'yes'"),
    ],
)
def test_invalid_csv_is_rejected_with_the_cause(tmp_path, write_tables, content, message):
    (tmp_path / "s.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(AdaptbenchError, match=message):
        write_tables(tmp_path / "s.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["s.csv"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": [1, NaN]}', "run 1 of 'a' is nan"),
        ('{"a": [1, true]}', "run 1 of 'a' is True"),
        ('{"a": [[1, 2]]}', r"run 0 of 'a' is \[1, 2\]"),
        ('{"a": 3}', "must map to a list"),
        ('{"a": [1], "a": [2]}', "gives 'a' twice"),
        ('{"a": [1],}', "not valid JSON"),
    ],
)
def test_invalid_json_is_rejected_with_the_cause(tmp_path, write_tables, content, message):
    (tmp_path / "m.json").write_text(content)
    with pytest.raises(AdaptbenchError, match=message):
        write_tables(tmp_path / "m.json")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["Müller", "RL²", "µ±°×", "“x”™", "a – b €", "é"])
def test_short_files_decode_to_their_names(tmp_path, name, encoding):
    (tmp_path / "s.csv").write_text(f"method,family,seed,return\nm,{name},0,1", encoding)
    (tmp_path / "m.json").write_text(f'{{"{name}":[1]}}', encoding)
    for file in ("s.csv", "m.json"):
        assert list(read_source(tmp_path / file)[0].scores) == [("m", name)]


def test_valid_utf8_is_never_decoded_as_windows_1252(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(50):
        name = "".join(rng.choice(list("Ã©Â²×¤þЖ日🙂"), 6))
        (tmp_path / "m.json").write_text(f'{{"{name}":[1]}}', "utf-8")
        assert read_source(tmp_path / "m.json")[0].families == [name]


def test_two_unicode_forms_of_a_name_are_one_method(tmp_path):
    (tmp_path / "s.csv").write_text("method,family,seed,return\n\xe9,f,0,1\ne\u0301,f,1,2")
    assert read_source(tmp_path / "s.csv")[0].methods == ["\xe9"]


def test_a_file_past_a_limit_is_refused_before_its_end(tmp_path, write_tables):
    lines = [f"m,f{seed % 2},{seed},1" for seed in range(25_000)]
    (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,return", *lines, "malformed"]))
    with pytest.raises(AdaptbenchError, match="at most 10,000 runs"):
        write_tables(tmp_path / "s.csv")


def test_selected_families_may_come_from_a_file_past_the_limit(tmp_path, write_tables):
    lines = [f"m,f{i},0,{i}" for i in range(300)]
    (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,return", *lines]))
    result = write_tables(tmp_path / "s.csv", families=["f7"])
    assert get_estimate(read_rows(result.out / "tables/returns.csv"))[0] == 7


def test_json_scores_may_be_quoted(tmp_path):
    (tmp_path / "m.json").write_text('{"f": ["1500.5", -2, 1e-7]}')
    assert [*read_source(tmp_path / "m.json")[0].scores["m", "f"].values()] == [1500.5, -2, 1e-7]


def test_similar_families_in_anchors_are_distinct_only_if_they_share_an_env(tmp_path):
    path = tmp_path / "anchors.csv"
    path.write_text("family,low,high\nant,0,1\nAnt,0,2")
    assert read_anchors(path)[0] == {"ant": {"all": (0, 1)}, "Ant": {"all": (0, 2)}}
    path.write_text("family,env,low,high\nant,,0,1\nAnt,3,0,2")
    with pytest.raises(AdaptbenchError, match="nearly the same"):
        read_anchors(path)


def test_input_past_a_limit_is_refused(tmp_path, write_tables, monkeypatch):
    lines = [f"m{i},f,0,1" for i in range(model.MAX_METHODS + 1)]
    (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,return", *lines]))
    with pytest.raises(AdaptbenchError, match="at most 200 methods"):
        write_tables(tmp_path / "s.csv")
    monkeypatch.setattr(delimited, "MAX_BYTES", 100)
    with pytest.raises(AdaptbenchError, match="larger than the limit"):
        write_tables(tmp_path / "s.csv")


def test_rliables_json_with_anchors(tmp_path, write_tables):
    runs = {"Pong": [-3, 10, 18.5], "Alien": [500, 900, 4000]}
    (tmp_path / "DQN.json").write_text(json.dumps(runs))
    (tmp_path / "anchors.csv").write_text("family,low,high\nPong,-20,15\nAlien,200,7000\n")
    result = write_tables(tmp_path / "DQN.json", anchors=tmp_path / "anchors.csv")
    scores = (np.transpose([runs["Pong"], runs["Alien"]]) - [-20, 200]) / [35, 6800]
    actual = get_estimate(read_rows(result.out / "summary.csv"), method="DQN", metric="iqm")
    assert actual[0] == pytest.approx(metrics.aggregate_iqm(scores))
    assert "budget and physics unknown" in result.contents.provenance
    assert "Give some with --anchors" in write_tables(tmp_path / "DQN.json").notes[0]


def test_the_order_of_rows_does_not_matter(tmp_path, demo_run, write_tables):
    header, *lines = (demo_run / "scores.csv").read_text().splitlines()
    lines = [line for line in lines if line.startswith(("good,", "poor,"))]
    (tmp_path / "anchors.csv").write_text("family,low,high\nship,0,1\nswim,0,400\nwind,0,700\n")
    contents = []
    for order in (lines, np.random.default_rng(0).permutation(lines)):
        (tmp_path / "s.csv").write_text("\n".join([header, *order]))
        result = write_tables(tmp_path / "s.csv", anchors=tmp_path / "anchors.csv")
        contents.append([path.read_bytes() for path in result.files])
    assert contents[0] == contents[1]


def test_imported_scores_are_not_ranked_against_a_run(tmp_path, write_tables):
    run = write_run(tmp_path / "run", families=["ship"])
    (tmp_path / "s.csv").write_text("method,family,seed,return\nx,ship,0,5\nx,ship,1,5.01\n")
    result = write_tables(tmp_path / "s.csv", run)
    rows = select_rows(read_rows(result.out / "tables/scores.csv"), episode=1)
    assert get_estimate(rows, method="x (imported)")[0] == pytest.approx(5, rel=0.15)
    assert [row["method"] for row in select_rows(rows, best=True)] == ["good (1M)"]
    assert "no scores for episode 3 of x (imported) on ship" in result.notes[-1]
    (tmp_path / "s.csv").write_text("method,family,seed,env,return\nx,ship,0,20,5\n")
    with pytest.raises(AdaptbenchError, match="ship has no test environment '20'"):
        write_tables(tmp_path / "s.csv", run)


def test_an_export_is_ready_for_rliable_and_reads_back(tmp_path, demo, demo_run, write_tables):
    out = tmp_path / "export"
    export(demo_run, out)
    summary = select_rows(read_rows(demo.out / "summary.csv"), episode=1)
    with np.load(out / "scores.npz") as arrays:
        assert arrays[SPECIAL_NAME].shape == (5, 4)
        expected = get_estimate(summary, method=SPECIAL_NAME, metric="iqm")[0]
        assert metrics.aggregate_iqm(arrays[SPECIAL_NAME]) == pytest.approx(expected)
    imported = read_rows(
        write_tables(out / "json", anchors=out / "unit-anchors.csv").out / "summary.csv"
    )
    assert sorted(map(str, imported)) == sorted(map(str, summary))


def test_raw_export_with_special_names_and_missing_jobs(tmp_path):
    def get_status(*job):
        return "pending" if job == ("late", "ship", 1) else None

    run = write_run(
        tmp_path / "run", {"file": 1, "../x": 1, "late": 1}, seeds=[0, 1], get_status=get_status
    )
    with pytest.raises(AdaptbenchError, match="--raw"):
        export(run, tmp_path / "out")
    written = export(run, tmp_path / "out", raw=True, episode=2)
    assert "late: not in scores.npz" in str(written)
    families = (tmp_path / "out/families.txt").read_text().split()
    assert sorted(families) == sorted(FAMILIES)
    with np.load(tmp_path / "out/scores.npz") as arrays:
        expected = [load_returns(run, "file", family, 2).mean(axis=1) for family in families]
        np.testing.assert_allclose(arrays["file"].T, expected)
    assert {s.methods[0] for s in read_source(tmp_path / "out/json")} == {"file", "../x", "late"}
