"""Describes the trials: in trials.csv, in progress lines and in warnings."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..core.flatten import flatten_table
from ..core.text_format import format_list
from ..storage.scores_csv import escape_formula
from ..suites.schema import Suite
from .study import Study

MAX_BALANCED_SCORE = 3
"""A score above this suggests a weak high anchor."""


def format_options(options: Mapping[str, Any]) -> str:
    pairs = (f"{name}={_format_value(value)}" for name, value in options.items())
    return " ".join(pairs) or "the suite's options"


def _format_value(value: Any) -> str:
    return "none" if value is None else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def format_trial(study: Study, index: int, score: float | None) -> str:
    outcome = "failed" if score is None else f"scored {score:.3f}"
    options = format_options(study.trials[index].state.options)
    return f"{study.plan.label}: trial {index} {outcome} with {options}"


def format_trials_csv(studies: Sequence[Study]) -> str:
    """Format a row for each trial. A cell is empty where its column does not apply."""
    families = sorted({family for study in studies for family in study.scales})
    option_names = dict.fromkeys(name for study in studies for name in study.plan.space)
    columns = [
        *("method", "trial", "status", "score"),
        *(f"option:{name}" for name in option_names),
        *(f"{quantity}:{family}" for quantity in ("score", "return") for family in families),
        "error",
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(row for study in studies for row in _iterate_rows(study))
    return text.getvalue()


def _iterate_rows(study: Study) -> Iterator[dict[str, Any]]:
    trial_count, best_index = len(study.trials), study.find_best_index()
    scores = study.compute_scores(trial_count)
    family_scores = study.compute_family_scores(trial_count)
    for index, trial in enumerate(study.trials):
        status = "best" if index == best_index else "done" if index in scores else "failed"
        row = {"method": escape_formula(study.plan.label), "trial": index, "status": status}
        options = study.get_options(index)
        for name in study.plan.space:
            value = options.get(name, "by family")
            cell = escape_formula(value) if isinstance(value, str) else _format_value(value)
            row[f"option:{name}"] = cell
        if index in scores:
            row["score"] = f"{scores[index]:.6g}"
        for family, returns in trial.returns.items():
            row[f"score:{family}"] = f"{family_scores[index][family]:.6g}"
            row[f"return:{family}"] = f"{returns.mean():.6g}"
        yield row | {"error": escape_formula(" ".join((trial.error or "").split()))}


def iterate_scale_warnings(study: Study) -> Iterator[str]:
    for family, scale in study.scales.items():
        if scale.warning:
            yield f"{family}: {scale.warning}"


def iterate_warnings(study: Study, suite: Suite) -> Iterator[str]:
    """Yield each reason to distrust the best trial of `study`, which tuned `suite`."""
    label, job = study.plan.label, study.plan.jobs[0]
    yield from iterate_scale_warnings(study)
    if failed_count := sum(not trial.returns for trial in study.trials):
        yield f"{label}: {failed_count} of {len(study.trials)} trials failed; see trials.csv"
    if (best_index := study.find_best_index()) is None:
        return
    family_scores = study.compute_family_scores(len(study.trials))[best_index]
    for family, score in family_scores.items():
        if score > MAX_BALANCED_SCORE and len(family_scores) > 1:
            yield (
                f"{label} scores {score:.3g} on {family}, whose high anchor is weak at this "
                "--budget, so that family may outweigh the others"
            )
    shared = flatten_table(suite.get_method_options(job.method, label, ""))
    overridden, changed_names = [], study.trials[best_index].state.options
    for family in suite.family.keys() - family_scores.keys():
        options = flatten_table(suite.get_method_options(job.method, label, family))
        if any(options.get(name) != shared.get(name) for name in changed_names):
            overridden.append(family)
    if overridden:
        yield (
            f"{label}: the tuned options replace the suite's values for "
            f"{format_list(sorted(overridden))}, on which they were not measured"
        )
