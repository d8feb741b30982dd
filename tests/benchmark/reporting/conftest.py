import pytest
from synthetic_runs import SKILLS, SPECIAL_NAME, write_run

from adaptbench.benchmark.reporting import report
from adaptbench.benchmark.reporting.loading import matching


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    skills = SKILLS | {"oracle": 1.1, SPECIAL_NAME: 0.45, "=2+2": 0.2}
    return write_run(tmp_path_factory.mktemp("demo") / "run", skills)


@pytest.fixture(scope="session")
def demo(demo_run):
    """The tables of `demo_run`."""
    return report(demo_run, demo_run.parent / "report", figures=False)


@pytest.fixture
def write_tables(tmp_path):
    """Return a function that writes a report without figures to a new directory."""
    directories = (tmp_path / f"report-{i}" for i in range(100))
    return lambda *sources, **options: report(sources, next(directories), figures=False, **options)


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """An empty directory that replaces the shipped reference results."""
    root = tmp_path / "shipped"
    root.mkdir()
    monkeypatch.setattr(matching, "get_reference_root", lambda: root)
    return root
