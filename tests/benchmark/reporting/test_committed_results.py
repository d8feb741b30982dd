"""What is committed under results/reference follows from the committed records."""

import csv
import hashlib
import json
import re
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from adaptbench.benchmark.reporting import rebuild_reference
from adaptbench.benchmark.suites.loading import load_suite

REPO = Path(__file__).parents[3]
REFERENCE = REPO / "results" / "reference"
SUITES = ("quick", "core", "standard", "hard", "interleaved", "interleaved-no-rewards")


def read_cells(path):
    """Numbers are compared to 7 digits, since the last ones depend on the processor."""

    def parse_cell(text):
        try:
            return pytest.approx(float(text), rel=1e-7, abs=1e-9)
        except ValueError:
            return text

    return [[parse_cell(text) for text in row] for row in csv.reader(path.read_text().splitlines())]


def read_archive(path):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


@pytest.mark.parametrize("name", SUITES)
def test_a_manifest_lists_its_whole_suite_and_the_commit_of_each_record(name):
    """A run of part of a suite forgets the other pending jobs, and so would pass for complete."""
    suite, directory = load_suite(name), REFERENCE / name
    jobs = json.loads((directory / "manifest.json").read_text())["jobs"]
    label_families = {label: entry.families for label, entry in suite.labels.items()}
    assert {(job["method"], job["family"], job["seed"]) for job in jobs} == {
        (method, family, seed)
        for method in suite.methods
        for family in label_families.get(method) or suite.families
        for seed in suite.seed_list
    }
    recorded = {
        file.parent / Path(name).parent: json.loads(record)["commit"]
        for file in directory.glob("jobs/*/*/records.tar.xz")
        for name, record in read_archive(file).items()
    }
    expected = {directory / job["path"]: job["commit"] for job in jobs if job["status"] == "done"}
    assert recorded == expected, "run `make pack`"
    assert all(re.fullmatch("[0-9a-f]{40}", commit) for commit in recorded.values())


def compute_anchors(suite):
    """Return `low` and `high` by family and environment, from the first five seeds."""
    scores = pd.read_csv(REFERENCE / suite / "scores.csv").query("split == 'test' and seed < 5")
    trial_means = scores.groupby(["family", "env", "method", "seed"])["return"].mean()
    by_method = trial_means.groupby(["family", "env", "method"])
    low = by_method.mean().unstack()[["random", "zero"]].max(axis=1)
    high = by_method.median().unstack()[["ppo-env", "ppo-all"]].max(axis=1)
    return pd.DataFrame({"low": low, "high": high})


def test_each_anchor_is_that_of_the_first_suites_that_had_its_environment():
    earliest = pd.concat(map(compute_anchors, ("standard", "hard", "interleaved")))
    expected = earliest.groupby(["family", "env"]).max().combine_first(compute_anchors("core"))
    actual = pd.read_csv(REFERENCE / "anchors.csv", index_col=["family", "env"])[["low", "high"]]
    pd.testing.assert_frame_equal(actual, expected.sort_index(), rtol=1e-8, atol=1e-12)


def test_the_tables_are_rebuilt_from_the_scores(tmp_path):
    copy = tmp_path / "reference"
    ignored = shutil.ignore_patterns("report", "stages", "*.safetensors")
    shutil.copytree(REFERENCE, copy, ignore=ignored)
    rebuild_reference(copy, figures=False)

    def list_tables(root):
        patterns = ("*/report/*.csv", "**/report/tables/*")
        return sorted(path.relative_to(root) for pattern in patterns for path in root.glob(pattern))

    assert list_tables(copy) == list_tables(REFERENCE)
    for name in list_tables(REFERENCE):
        if name.suffix == ".csv":
            assert read_cells(copy / name) == read_cells(REFERENCE / name), name
        else:
            assert (copy / name).read_text() == (REFERENCE / name).read_text(), name


@pytest.mark.parametrize("suite", [name for name in SUITES if name != "core"])
def test_the_results_page_quotes_the_headline_table(suite):
    """The page's table of `core` omits the methods and families that have no scores."""
    headline = (REFERENCE / suite / "report" / "tables" / "headline.md").read_text()
    rows = [line for line in headline.splitlines() if line.startswith("|")]
    assert len(rows) > 2
    assert "\n".join(rows) in (REPO / "docs/results.md").read_text()


def test_the_committed_ledgers_match_the_committed_files():
    """Otherwise `make anchors report` would refuse to replace those files, as edited."""
    ledgers = [*REFERENCE.glob(".adaptbench-*"), *REFERENCE.glob("**/report/.adaptbench-report")]
    assert len(ledgers) == 2 + len(SUITES)
    for ledger in ledgers:
        for line in ledger.read_text().splitlines():
            checksum, name = line.split("  ", 1)
            assert hashlib.sha256((ledger.parent / name).read_bytes()).hexdigest() == checksum, name


def test_the_committed_results_are_small():
    patterns = ("*.csv", "*/*.*", "*/report/**/*.*", "*/jobs/*/*/records.tar.xz")
    assert (
        sum(path.stat().st_size for pattern in patterns for path in REFERENCE.glob(pattern)) < 15e6
    )
