"""The `adaptbench` command. Its imports are lazy, so that `--help` loads no heavy package."""

import signal
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import NoReturn

lazy from adaptbench.environments import FamilyError

from ..core.errors import AdaptbenchError, require_posix
lazy from . import commands


def create_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="adaptbench", description="Benchmarks fast adaptation in reinforcement learning."
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, text: str) -> ArgumentParser:
        return subparsers.add_parser(name, help=text, description=text, allow_abbrev=False)

    add = add_command("run", "train and score methods, or resume doing so").add_argument
    add("suite", nargs="?", default="quick", help="a built-in suite or a TOML file (quick)")
    add("--methods", nargs="+", metavar="[LABEL=]NAME|FILE.py", help="replace the suite's")
    add("--families", nargs="+", metavar="NAME|FILE.py", help="replace the suite's")
    add("--seeds", type=int, metavar="N", help="the number of seeds")
    add("--seed", type=int, nargs="+", dest="seeds", metavar="SEED", help="exactly these seeds")
    add("--budget", metavar="STEPS", help="training steps for each job, such as 1e6")
    add("--set", nargs="+", action="extend", metavar="METHOD.OPTION=VALUE", help="set options")
    add("--split", metavar="NAME", help="validation (for tuning), interleaved or default")
    add("--trials", type=int, metavar="N", help="trials in each test environment")
    add("--max-steps", type=int, metavar="N", help="truncate every episode at N steps")
    add("--out", metavar="DIR", help="the run directory (results/SUITE)")
    add("--workers", type=int, metavar="N", help="cores to use (all)")
    add("--device", default="cpu", help="the learners' torch device, such as cuda (cpu)")
    add("--cluster", metavar="ADDRESS", help="run the jobs on this Dask scheduler")
    add("--tensorboard", action="store_true", help="also write curves for TensorBoard")
    add("--no-report", action="store_false", dest="report", help="stop at scores.csv")
    add("--force", action="store_true", help="train the selected jobs again, stages included")
    timeout_help = "fail a job that makes no progress for this long (3600)"
    add("--timeout", type=float, default=SUPPRESS, metavar="SECONDS", help=timeout_help)
    add("--dry-run", action="store_true", help="list the jobs and estimate the time")

    tune = add_command("tune", "search methods' options on the validation split")
    tune.argument_default = SUPPRESS  # the defaults are those of the `tune` function
    add = tune.add_argument
    add("suite", help="a built-in suite or a TOML file")
    add("--methods", nargs="+", metavar="[LABEL=]NAME|FILE.py", help="tune these (the suite's)")
    add("--families", nargs="+", metavar="NAME|FILE.py", help="tune on these (the suite's)")
    add("--budget", metavar="STEPS", help="training steps for each job (the suite's)")
    add("--n-trials", type=int, metavar="N", help="settings to try for each method (12)")
    add("--seeds", type=int, metavar="N", help="seeds for each setting, from 100 (2)")
    add("--episode", nargs="+", metavar="[METHOD=]N", help="the episode to maximize (1)")
    add("--set", nargs="+", action="extend", metavar="METHOD.OPTION=VALUE", help="fix options")
    add("--parallel-trials", type=int, metavar="N", help="concurrent trials of one method (3)")
    add("--out", metavar="DIR", help="the tuning directory (results/SUITE-tuning)")
    add("--workers", type=int, metavar="N", help="cores to use (all)")
    add("--device", help="the learners' torch device, such as cuda (cpu)")
    add("--cluster", metavar="ADDRESS", help="run the jobs on this Dask scheduler")
    add("--timeout", type=float, metavar="SECONDS", help=timeout_help)
    add("--dry-run", action="store_true", help="check the search spaces and estimate the time")

    report = add_command("report", "make tables and figures from runs or score files")
    export = add_command("export", "write scores as rliable's NPZ and JSON")
    for add in (report.add_argument, export.add_argument):
        add("sources", nargs="+", metavar="SOURCE", help="a run, a score file or `reference`")
        add("--out", required=True, metavar="DIR", help="the output directory")
        add("--methods", nargs="+", metavar="NAME", help="only these")
        add("--families", nargs="+", metavar="NAME", help="only these")
        add("--episode", type=int, metavar="N", help="only this episode of a trial")
        add("--anchors", metavar="FILE", help="a CSV file with family,low,high")
        add("--include-stale", action="store_true", help="keep scores whose files were edited")
    report.add_argument(
        "--interval",
        choices=("student", "percentile"),
        default="student",
        help="percentile gives rliable's intervals, which are too narrow with few seeds",
    )
    report.add_argument("--against", metavar="NAME", help="the method to compare the others with")
    report.add_argument("--no-figures", action="store_false", dest="figures", help="tables only")
    add = report.add_argument
    add("--by-suite", action="store_true", help="write only the table of suites side by side")
    add("--config", metavar="FILE", help="a TOML file of titles, order, colors, width and formats")
    add("--width", help="of figures and LaTeX tables: column, page, or a length such as 8.5cm")
    add("--formats", nargs="+", metavar="FORMAT", help="of figures: pdf, png, svg (pdf png)")
    export.add_argument("--raw", action="store_true", help="returns, not normalized scores")

    add = add_command("anchors", "derive normalization anchors from runs").add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a run directory, or a directory of them")
    add("--out", required=True, metavar="FILE", help="the CSV file to write")
    add("--keep-existing", action="store_true", help="only add the environments that FILE lacks")

    add = add_command("list", "show the methods, families and suites").add_argument
    add("method", nargs="?", metavar="NAME|FILE.py", help="show this method's options instead")

    add = add_command("new", "write a plugin that already learns").add_argument
    add("name", help="the method's name")
    add("--template", default="inputs", help="inputs, or encoder for a learned context (inputs)")

    check = add_command("check", "check a plugin against the contract, or a family for admission")
    add = check.add_argument
    add("target", metavar="NAME|FILE", help="the method; with --admission, the suite")
    add("--family", metavar="NAME|FILE.py", help="the family to use")
    add("--budget", metavar="STEPS", help="training steps for each check or job")
    add = check.add_argument_group("admission").add_argument
    add("--admission", action="store_true", help="measure whether adaptation pays in each family")
    add("--set", nargs="+", action="extend", metavar="METHOD.OPTION=VALUE", help="set options")
    add("--out", metavar="DIR", help="the run directory (results/SUITE-admission)")
    add("--workers", type=int, metavar="N", help="cores to use (all)")

    add_score = add_command("score", "score a stored agent again, without training").add_argument
    add_render = add_command("render", "make a GIF of a stored agent").add_argument
    for add in (add_score, add_render):
        add("run_dir", metavar="RUN_DIR")
        add("method", metavar="METHOD")
        add("family", metavar="FAMILY")
        add("--seed", type=int, default=0, help="the training seed (0)")
    add_score("--trials", type=int, metavar="N", help="trials in each test environment")
    add_render("--env", type=int, metavar="INDEX", help="the environment (the first test one)")
    add_render("--episodes", type=int, default=1, metavar="N", help="episodes of the trial (1)")
    output_help = "a GIF, or a PNG of the last frame (METHOD-FAMILY-ENV.gif)"
    add_render("--out", type=Path, metavar="FILE", help=output_help)
    return parser


def _raise_interrupt(signal_number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt(signal_number)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line in `arguments`, or in `sys.argv` by default.

    Returns:
        The exit status: 0 on success, 1 if a job or plugin failed, 2 on bad input, or 128 plus
        the number of the signal that stopped the command.
    """
    flags = vars(create_parser().parse_args(arguments))
    command = flags.pop("command")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal can encode RL²
    previous_handler = signal.signal(signal.SIGTERM, _raise_interrupt)
    try:
        if command in ("run", "tune", "check"):
            require_posix()
        return getattr(commands, f"handle_{command}")(**flags) or 0
    except KeyboardInterrupt as interrupt:
        is_resumable = command in ("run", "tune") or flags.get("admission", False)
        print("stopped" + "; the same command resumes" * is_resumable, file=sys.stderr)
        return 128 + (interrupt.args[0] if interrupt.args else signal.SIGINT)
    except (AdaptbenchError, FamilyError, OSError) as error:
        print(f"adaptbench: error: {error}", file=sys.stderr)
        return 2
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
