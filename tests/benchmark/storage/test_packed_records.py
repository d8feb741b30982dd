"""A run directory with packed records reports and resumes like one with record files."""

import io
import shutil
import tarfile

import pytest
from runner_tools import read_all_files, read_scores_csv, run_tiny_suite

from adaptbench.benchmark import AdaptbenchError, load_agent, load_trials
from adaptbench.benchmark.storage.packed_records import pack_records

ARCHIVE = "jobs/toy/spaceship/records.tar.xz"


@pytest.fixture(scope="module")
def original_run(tmp_path_factory):
    return run_tiny_suite(tmp_path_factory.mktemp("original") / "run").out


@pytest.fixture
def packed_run(original_run, tmp_path):
    pack_records(out := shutil.copytree(original_run, tmp_path / "run"))
    return out


def read_records(out):
    return {path.relative_to(out): path.read_bytes() for path in out.glob("jobs/**/record.json")}


def test_tar_extracts_the_original_records(original_run, packed_run):
    assert not read_records(packed_run)
    shutil.unpack_archive(packed_run / ARCHIVE, (packed_run / ARCHIVE).parent)
    assert (
        read_records(packed_run) == read_records(original_run)
        and len(read_records(packed_run)) == 2
    )


def test_the_archive_does_not_depend_on_modification_times(original_run, packed_run, tmp_path):
    pack_records(
        copy := shutil.copytree(original_run, tmp_path / "copy", copy_function=shutil.copy)
    )
    assert (copy / ARCHIVE).read_bytes() == (packed_run / ARCHIVE).read_bytes()


def test_readers_get_the_same_results_and_write_nothing(original_run, packed_run):
    files = read_all_files(packed_run)
    assert load_trials(packed_run).equals(load_trials(original_run))
    agents = (load_agent(out, "toy", "spaceship", 1) for out in (packed_run, original_run))
    assert next(agents).score() == next(agents).score()
    run_tiny_suite(packed_run, dry_run=True)
    assert read_all_files(packed_run) == files


def test_a_run_unpacks_and_reuses_the_records_of_every_seed(original_run, packed_run):
    result = run_tiny_suite(packed_run, seeds=[1])
    assert (result.ran, result.reused) == (0, 1) and not (packed_run / ARCHIVE).exists()
    assert read_records(packed_run) == read_records(original_run)
    assert read_scores_csv(packed_run) == read_scores_csv(original_run)


def test_a_superseded_packed_record_is_kept(original_run, packed_run):
    assert run_tiny_suite(packed_run, force=True).ran == 2
    kept = {path.read_bytes() for path in packed_run.glob("superseded/**/record.json")}
    assert kept == set(read_records(original_run).values())


def test_a_truncated_archive_is_an_error_and_is_kept(packed_run):
    (packed_run / ARCHIVE).write_bytes(content := (packed_run / ARCHIVE).read_bytes()[:-100])
    for call in (load_trials, run_tiny_suite):
        with pytest.raises(AdaptbenchError, match=r"records\.tar\.xz is damaged"):
            call(packed_run)
    assert (packed_run / ARCHIVE).read_bytes() == content


def test_only_records_are_unpacked(packed_run):
    with tarfile.open(packed_run / ARCHIVE, "w:xz") as archive:
        archive.addfile(tarfile.TarInfo("seed-0/../../record.json"), io.BytesIO())
    run_tiny_suite(packed_run)
    assert not (packed_run / "jobs/toy/record.json").exists()
