"""The analysis scripts, on a real run."""

import csv
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

from adaptbench.benchmark import load_scores, run

SCRIPTS = Path(__file__).parents[1] / "scripts"
SUITE = """
methods = ["ppo-all", "ppo-dyn", "pdvf", "ppo-oracle"]
families = ["reacher-motors"]
seeds = 1
budget = 20_000
protocol = { curve_trials = 0, train_trials = 0 }
options.ppo-dyn = { probe_steps = 1, fit_steps = 50, ppo.batch = 400, ppo.discount = 0.9 }
options.pdvf.fit_steps = 10
"""


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    suite = tmp_path_factory.mktemp("scripts") / "suite.toml"
    suite.write_text(SUITE)
    return run(suite, out=suite.with_name("run"), report=False).out


def run_script(name, capsys, *arguments):
    spec = spec_from_file_location("script", SCRIPTS / name)
    spec.loader.exec_module(script := module_from_spec(spec))
    script.main(*arguments)
    return list(csv.DictReader(capsys.readouterr().out.splitlines()))


def test_wrong_history_lowers_only_the_return_of_an_adaptive_method(run_directory, capsys):
    rows = {row["method"]: row for row in run_script("wrong_history.py", capsys, run_directory)}
    assert rows.keys() == {"ppo-all", "ppo-dyn", "pdvf"}
    assert rows["ppo-all"]["own"] == rows["ppo-all"]["same_env"] == rows["ppo-all"]["other_env"]
    own, same, other = (float(rows["ppo-dyn"][key]) for key in ("own", "same_env", "other_env"))
    assert own - other > 3 * abs(own - same)


def test_pdvf_phases_reproduces_the_stored_scores(run_directory, capsys):
    rows = run_script("pdvf_phases.py", capsys, run_directory, "reacher-motors")
    scores = load_scores(run_directory).query("method == 'pdvf' and episode == 1")
    expected = dict(zip(scores["env"], scores["return"], strict=True))
    actual = {int(row["env"]): float(row["agent"]) for row in rows}
    assert actual == pytest.approx(expected, rel=1e-3)
