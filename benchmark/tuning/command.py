"""The `tune` function: from a suite and flags to a suite file of the best options."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import AdaptbenchError, require_posix
from ..core.text_format import format_list
from ..harness.watchdog import DEFAULT_TIMEOUT
from ..runner.backends import get_cpu_count, validate_resources
from ..runner.display import format_failure
from ..runner.provenance import get_commit
from ..storage.layout import get_directory_name
from ..storage.output import write_output_directory
from ..suites.flags import PluginReferences, nest_options, normalize_references
from ..suites.loading import load_suite
from .best_suite import BestSuite
from .planning import make_tuning_plan
from .search import Search
from .state import lock_tuning_directory
from .summary import format_options, format_trials_csv, iterate_warnings

BEST_SUITE_FILE, TRIALS_FILE = "best.toml", "trials.csv"


@dataclass(frozen=True)
class BestTrial:
    """The trial of one method that has the highest validation score.

    Attributes:
        index: The trial's number. Trial 0 has the suite's options.
        options: The values that replace the suite's, by dotted name. Empty for trial 0.
        score: The mean over families of the normalized validation score. It is optimistic,
            because it is the maximum of noisy scores.
        initial_score: The score of trial 0, or None if that trial failed.
    """

    index: int
    options: dict[str, Any]
    score: float
    initial_score: float | None


@dataclass
class TuningResult:
    """The outcome of one call of `tune`. `str` formats a summary.

    Attributes:
        out: The absolute path of the tuning directory.
        suite: The path of `best.toml`, or None if no trial succeeded or nothing was run.
        best: The best trial of each method that has a successful one, by label.
        ran: The number of jobs that this call completed.
        reused: The number of jobs whose stored results were still valid.
        warnings: Reasons to distrust the result, such as degenerate anchors or failed trials.
        failed: One message for each failed job of an anchor, and for each method whose trials
            all failed.
    """

    out: Path
    suite: Path | None = None
    best: dict[str, BestTrial] = field(default_factory=dict)
    ran: int = 0
    reused: int = 0
    warnings: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = []
        for label, trial in self.best.items():
            initial = "failed" if trial.initial_score is None else f"{trial.initial_score:.3f}"
            comparison = f" (trial 0: {initial})" if trial.index else ""
            lines.append(
                f"{label}: trial {trial.index} is best, at {trial.score:.3f}{comparison}, with "
                f"{format_options(trial.options)}"
            )
        if self.suite is not None:
            lines += [
                f"Wrote {BEST_SUITE_FILE} and {TRIALS_FILE} in {self.out}. Next:",
                f"  adaptbench run {shlex.quote(str(self.suite))}",
            ]
        return "\n".join(lines)


def tune(
    suite: str | Path,
    *,
    methods: PluginReferences | None = None,
    families: PluginReferences | None = None,
    budget: float | str | None = None,
    n_trials: int = 12,
    seeds: int = 2,
    episode: int | Mapping[str, int] = 1,
    set: Mapping[str, Any] | None = None,
    parallel_trials: int = 3,
    out: str | Path | None = None,
    workers: int | None = None,
    device: str = "cpu",
    cluster: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    dry_run: bool = False,
) -> TuningResult:
    """Search each method's `search_space` on the validation split, and write `best.toml`.

    A trial is one setting of the options, trained on every family with every seed. No test
    environment is built. Calling `tune` again resumes it, or continues it to a larger `n_trials`.
    The arguments are the flags of `adaptbench tune`.

    Args:
        suite: The name of a built-in suite, or the path of a TOML file.
        methods: The methods to tune, as for `run`. The default is each method of the suite that
            has a search space.
        families: The families to tune on, as for `run`. The default is the suite's.
        budget: Training steps for each job of the search. The default is the suite's.
        n_trials: The number of trials of each method, including trial 0 with the suite's options.
        seeds: The number of seeds in a trial. They count from 100.
        episode: The episode whose returns are maximized, from 1. A mapping gives it by method
            or label, and the others use episode 1.
        set: Option values by `"METHOD.OPTION"`, which are fixed and not searched.
        parallel_trials: The number of trials of one method that may run at once. The sampler
            does not see their scores, so this changes the result, unlike `workers`.
        out: The tuning directory. The default is `results/SUITE-tuning`.
        workers: The number of cores to use, or of concurrent jobs on a cluster.
        device: The learners' torch device.
        cluster: The address of a Dask scheduler that runs the jobs.
        timeout: The number of seconds without progress after which a job fails.
        dry_run: Only validate the arguments and print the estimated duration.

    Returns:
        The best trial of each method. A failed trial does not raise, and counts as a trial.

    Raises:
        AdaptbenchError: Before any training, if an argument, the suite or a search space is
            invalid, or if `out` is in use, is not a tuning directory or has trials with other
            settings or code. Later, if `out` cannot be written; finished jobs are kept.
    """
    require_posix()
    methods, families = normalize_references(methods), normalize_references(families)
    base_suite = load_suite(suite)
    options = nest_options(set or {}, base_suite, methods)
    validate_resources(workers, device, cluster, False, timeout)
    plan = make_tuning_plan(
        base_suite,
        methods,
        families,
        options,
        budget=budget,
        seed_count=seeds,
        episode=episode,
        trial_count=n_trials,
        parallel_trials=parallel_trials,
        device=device,
        commit=get_commit(),
    )
    best_suite = BestSuite(plan, options)
    out = Path(out or f"results/{get_directory_name(base_suite.name)}-tuning")
    out = out.expanduser().resolve()
    try:
        if dry_run:
            Search(out, plan).print_estimate(workers or get_cpu_count())
            return TuningResult(out)
        with lock_tuning_directory(out):
            search = Search(out, plan)
            search.run_trials(cluster, workers, timeout)
            result = _summarize_search(search)
            files = {TRIALS_FILE: format_trials_csv(search.studies)}
            if result.best:
                best_options = {label: trial.options for label, trial in result.best.items()}
                files[BEST_SUITE_FILE] = best_suite.format_toml(best_options)
                result.suite = out / BEST_SUITE_FILE
            write_output_directory(out, files, "tune")
    except OSError as error:
        raise AdaptbenchError(
            f"cannot use {out}: {error}. Finished jobs are kept; the same command resumes"
        ) from error
    return result


def _summarize_search(search: Search) -> TuningResult:
    results, plan = search.results, search.plan
    reused_count = results.reused_count
    result = TuningResult(search.out, ran=len(results.returns) - reused_count, reused=reused_count)
    for job in plan.anchor_jobs:
        if job.path in results.errors:
            result.failed.append(format_failure(results.get_entry(job), results.root))
    for study in search.studies:
        result.warnings += iterate_warnings(study, plan.run.suite)
        if (index := study.find_best_index()) is None:
            error = study.trials[0].error
            result.failed.append(f"every trial of {study.plan.label} failed. Trial 0: {error}")
            continue
        scores, options = study.compute_scores(plan.trial_count), study.trials[index].state.options
        result.best[study.plan.label] = BestTrial(index, options, scores[index], scores.get(0))
    if changed_files := results.find_changed_files():
        result.warnings.append(f"{format_list(changed_files)} changed during the search")
    result.warnings = list(dict.fromkeys(result.warnings))
    return result
