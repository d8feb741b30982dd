"""The trials of one method.

Trial k is sampled from the scores of trials 0 to k - `parallel_trials`, and treats later trials as
running even if they have finished. Its options thus depend on neither timing nor interruptions.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from ..core.errors import describe_error
from ..core.flatten import nest_table
from ..runner.job import Job
from .objective import FamilyScale, create_scale
from .planning import StudyPlan, TuningPlan, format_trial_label
from .sampling import STARTUP_TRIALS, Observation, generate_candidates, select_subspace
from .state import JobResults, StudyState, TrialState

_PROCESS_LOSS_ERRORS = ("its process was lost", "its process died of signal", "KilledWorker")
"""Prefixes of job errors that may come from an interruption, and not from the trial's options."""


@dataclass
class Trial:
    state: TrialState
    jobs: list[Job]
    error: str | None = None
    returns: dict[str, np.ndarray] = field(default_factory=dict)
    """By family, each environment's mean return over seeds. Empty unless the trial succeeded."""


class Study:
    """Restores the trials in `state`, and appends new ones to it.

    Attributes:
        trials: The trials that have started.
        finished_count: The length of the longest prefix of `trials` that has finished.
    """

    def __init__(
        self, tuning_plan: TuningPlan, plan: StudyPlan, state: StudyState, results: JobResults
    ) -> None:
        self._tuning_plan, self.plan, self._state, self._results = tuning_plan, plan, state, results
        self.trials: list[Trial] = []
        self.finished_count = 0
        self._jobs_by_keys: dict[tuple[str, ...], list[Job]] = {}
        state.trials = state.trials or [TrialState(options={})]
        for trial_state in state.trials:
            self._start_trial(self._create_trial(trial_state))

    @property
    def unstarted_count(self) -> int:
        return self._tuning_plan.trial_count - len(self.trials)

    def advance_trials(self) -> None:
        """Collect the finished trials, and start each trial whose sampler has all of its inputs."""
        while True:
            self._collect_finished_trials()
            visible_count = len(self.trials) - self._tuning_plan.parallel_trials + 1
            if visible_count < STARTUP_TRIALS:  # the first trials start from trial 0
                visible_count = 0
            if self.unstarted_count <= 0 or self.finished_count < visible_count:
                return
            trial = self._sample_trial(visible_count)
            self._state.trials.append(trial.state)
            self._start_trial(trial)

    def _sample_trial(self, visible_count: int) -> Trial:
        """Return the first new and valid candidate, or else a duplicate, or an invalid one."""
        scores = self.compute_scores(visible_count)
        history = [
            Observation(
                self.get_options(index),
                scores.get(index, -math.inf) if index < visible_count else None,
            )
            for index in range(len(self.trials))
        ]
        best_options = self.trials[_find_best_index(scores) or 0].state.options
        duplicate = None
        for changes in generate_candidates(select_subspace(self.plan.space, len(history)), history):
            options = dict(sorted((best_options | changes).items()))
            trial = self._create_trial(TrialState(options=options))
            if trial.jobs and _get_keys(trial.jobs) not in self._jobs_by_keys:
                return trial
            duplicate = duplicate or (trial if trial.jobs else None)
        return duplicate or trial

    def _create_trial(self, state: TrialState) -> Trial:
        label = format_trial_label(self.plan.label, len(self.trials))
        overrides, run_plan = nest_table(state.options), self._tuning_plan.run
        try:
            jobs = [run_plan.derive_job(job, label, overrides) for job in self.plan.jobs]
        except Exception as error:  # the plugin rejects this combination of values
            return Trial(state, [], state.error or describe_error(error))
        return Trial(state, jobs, state.error)

    def _start_trial(self, trial: Trial) -> None:
        trial.jobs = self._jobs_by_keys.setdefault(_get_keys(trial.jobs), trial.jobs)
        self.trials.append(trial)
        if trial.error is None:
            self._results.request_jobs(trial.jobs)

    def _collect_finished_trials(self) -> None:
        results = self._results
        for index in range(self.finished_count, len(self.trials)):
            trial = self.trials[index]
            if trial.error is None and not trial.returns and results.has_finished(trial.jobs):
                self._finish_trial(trial, index)
        if not results.has_finished(self._tuning_plan.anchor_jobs):
            return
        for trial in self.trials[self.finished_count :]:
            if trial.error is None and not trial.returns:
                break
            self.finished_count += 1

    def _finish_trial(self, trial: Trial, index: int) -> None:
        errors = self._results.errors
        if job := next((job for job in trial.jobs if job.path in errors), None):
            trial.error = f"{job.family.name}, seed {job.seed}: {errors[job.path]}"
            # Trial 0 may share its jobs with an anchor, and a failed anchor always runs again.
            if index and not errors[job.path].startswith(_PROCESS_LOSS_ERRORS):
                trial.state.error = trial.error
            return
        returns = self._results.get_returns(trial.jobs, self.plan.episode)
        trial.returns = {family: values.mean(axis=0) for family, values in returns.items()}
        self._state.has_scores = True

    def get_options(self, index: int) -> dict[str, Any]:
        """Return a trial's values of the searched options, except those that vary by family."""
        return self._initial_options | self.trials[index].state.options

    @cached_property
    def _initial_options(self) -> dict[str, Any]:
        first, *others = (job.resolved_options for job in self.plan.jobs)
        return {
            name: first.get(name)
            for name in self.plan.space
            if all(options.get(name) == first.get(name) for options in others)
        }

    @cached_property
    def scales(self) -> dict[str, FamilyScale]:
        """By family. Valid once `finished_count` is positive, since the anchors have finished."""
        anchors, jobs = self._tuning_plan.run.suite.anchors, self._tuning_plan.anchor_jobs
        sides = anchors.low, anchors.high

        def get_samples(labels: list[str], family: str) -> list[np.ndarray]:
            job_lists = ([job for job in jobs if job.pair == (label, family)] for label in labels)
            returns = (self._results.get_returns(each, self.plan.episode) for each in job_lists)
            return [each[family] for each in returns if each]

        return {
            family: create_scale(*(get_samples(side, family) for side in sides))
            for family in sorted({job.family.name for job in self.plan.jobs})
        }

    def compute_family_scores(self, trial_count: int) -> dict[int, dict[str, float]]:
        """Return the scores of the successful trials among the first `trial_count`, by index."""
        trials = {i: trial for i, trial in enumerate(self.trials[:trial_count]) if trial.returns}
        scores: dict[int, dict[str, float]] = {index: {} for index in trials}
        for family, scale in self.scales.items() if trials else ():
            returns = np.array([trial.returns[family] for trial in trials.values()])
            for index, score in zip(trials, scale.normalize_returns(returns), strict=True):
                scores[index][family] = float(score)
        return scores

    def compute_scores(self, trial_count: int) -> dict[int, float]:
        """Return the objective: the mean of `compute_family_scores` over families."""
        family_scores = self.compute_family_scores(trial_count)
        return {index: fmean(scores.values()) for index, scores in family_scores.items()}

    def find_best_index(self) -> int | None:
        """Return the earliest trial with the highest score, or None if every trial failed."""
        return _find_best_index(self.compute_scores(self.finished_count))


def _find_best_index(scores: dict[int, float]) -> int | None:
    return max(scores, key=scores.__getitem__, default=None)


def _get_keys(jobs: list[Job]) -> tuple[str, ...]:
    return tuple(job.key for job in jobs)
