"""Summarizes the rankings and the value of adaptation in sentences."""

from collections.abc import Iterable, Iterator
from itertools import permutations

from ...core.text_format import abbreviate_number, format_count, format_list, group_by_key
from ..analysis import stats
from ..analysis.comparison import MIN_FAMILIES, Comparison, Estimates, Ranking
from ..loading.model import BudgetGroup, Row
from .table import choose_digits, format_estimate

MAX_FAMILIES = 12
"""The maximum number of families that get a sentence."""

RANKING_HEADING = "Who wins?"
REFERENCE_HEADING = "Beside the reference"
ADAPTATION_HEADING = "Where does adaptation matter?"
GAIN_SUBJECTS = {"per_env": "Adapting", "trial_context": "Knowing the dynamics"}


def summarize_results(comparison: Comparison) -> dict[str, list[str]]:
    """Return sentences by heading."""
    overall, by_family = [], []
    for group in comparison.groups:
        overall += _describe_overall(comparison, group)
        for family in comparison.families[:MAX_FAMILIES]:
            title = comparison.settings.get_title(family)
            sentences = describe_family_ranking(comparison, group, family)
            by_family += [f"{title}, episode {sentence}" for sentence in sentences]
    sections = {
        RANKING_HEADING: overall or by_family,
        REFERENCE_HEADING: list(dict.fromkeys(_compare_with_reference(comparison))),
        ADAPTATION_HEADING: list(describe_adaptation(comparison, comparison.families)),
        "Who wins on each family?": by_family if overall else [],
    }
    return {heading: sentences for heading, sentences in sections.items() if sentences}


def describe_order(comparison: Comparison) -> Iterator[str]:
    """List the unprivileged methods by IQM, and those that are clearly above the baseline."""
    episode = comparison.episodes[0]
    values = comparison.get_metric("iqm", episode) if comparison.prefers_aggregates else {}
    for group in comparison.groups:
        if len(order := comparison.rank_methods(values, group).order) < 2:
            continue
        entries = (f"{row.title} {format_estimate(values[row], 'value', 2)}" for row in order)
        yield f"IQM in episode {episode}{_qualify_group(comparison, group)}: {', '.join(entries)}."
        baseline = comparison.against[group]
        if baseline and baseline in values and values[baseline].variance is not None:
            titles = [
                row.title
                for row in order
                if stats.is_significantly_greater(values[row], values[baseline])
                and not row.count_missing_jobs()
            ]
            yield (
                f"Above {baseline.title}, by the 95% interval of each difference: "
                f"{format_list(titles, len(titles)) or 'none'}."
            )


def describe_family_ranking(
    comparison: Comparison, group: BudgetGroup, family: str
) -> Iterator[str]:
    """Yield sentences that start with an episode number. The last episode's only if it differs."""
    outcomes = set()
    for episode in comparison.episodes:
        values = comparison.estimate_returns(family, episode)
        ranking = comparison.rank_methods(values, group, family=family)
        sentence = _describe_ranking(ranking, values, "return", choose_digits(values.values()))
        if sentence and (outcome := (ranking.order[0], ranking.winner)) not in outcomes:
            outcomes.add(outcome)
            yield f"{episode}{_qualify_group(comparison, group)}: {sentence}"


def describe_adaptation(comparison: Comparison, families: Iterable[str]) -> Iterator[str]:
    for privilege, row, baseline in comparison.list_headroom_pairs():
        significant, inconclusive = list[str](), list[str]()
        for family in families:
            if result := estimate_gain(comparison, row, baseline, family):
                gain, is_significant = result
                text = f"{comparison.settings.get_title(family)} ({gain})"
                (significant if is_significant else inconclusive).append(text)
        subject, pair = GAIN_SUBJECTS[privilege], f"{row.label} minus {baseline.label}"
        if significant:
            yield f"{subject} pays on {format_list(significant)}, going by {pair}."
        if inconclusive:
            yield f"{subject} is not shown to pay on {format_list(inconclusive)}, going by {pair}."


def estimate_gain(
    comparison: Comparison, row: Row, baseline: Row, family: str
) -> tuple[str, bool] | None:
    """Return the formatted difference in raw return, and whether it is significantly positive."""
    x, y = (comparison.get_returns(r, family, comparison.episodes[0]) for r in (row, baseline))
    if x is None or y is None:
        return None
    a, b = stats.estimate_mean(x), stats.estimate_mean(y)
    gain = format_estimate(stats.estimate_difference(a, b), digits=choose_digits([a, b]))
    return gain, stats.is_significantly_greater(a, b) and not row.count_missing_jobs(family)


def _qualify_group(comparison: Comparison, group: BudgetGroup) -> str:
    qualifier = f" ({group.label})" * bool(group.label) + ", in this preview" * group.is_preview
    rows = (row for row in comparison.selected if row.group is group)
    return qualifier + ", on the scores so far" * any(row.count_missing_jobs() for row in rows)


def _describe_overall(comparison: Comparison, group: BudgetGroup) -> list[str]:
    """Rank by IQM, or else list the winners of many families."""
    sentences, qualifier = [], _qualify_group(comparison, group)
    for episode in comparison.episodes if comparison.prefers_aggregates else ():
        values = comparison.get_metric("iqm", episode)
        if sentence := _describe_ranking(comparison.rank_methods(values, group), values, "IQM", 2):
            sentences.append(f"Episode {episode}{qualifier}: {sentence}")
    if sentences or len(comparison.families) < MIN_FAMILIES:
        return sentences
    episode, outcomes = comparison.episodes[0], []
    for family in comparison.families:
        values = comparison.estimate_returns(family, episode)
        if len((ranking := comparison.rank_methods(values, group, family=family)).order) > 1:
            outcome = f"{ranking.winner.title} wins" if ranking.winner else "no clear winner"
            outcomes.append((outcome, comparison.settings.get_title(family)))
    parts = [f"{text} on {format_list(names, 5)}" for text, names in group_by_key(outcomes).items()]
    return [f"Episode {episode}{qualifier}, by family: {'; '.join(parts)}."] * bool(parts)


def _describe_ranking(ranking: Ranking, values: Estimates, metric: str, digits: int) -> str:
    if len(ranking.order) < 2:
        return ""
    leader, second = ranking.order[:2]
    rival_count, value = len(ranking.order) - 1, format_estimate(values[leader], "value", digits)
    if ranking.winner:
        difference = stats.estimate_difference(values[leader], values[second], rival_count)
        margin = format_estimate(difference, digits=digits)
        return (
            f"{leader.title}{leader.format_missing_jobs()} wins, with {metric} {value}. "
            f"It leads {second.title}{second.format_missing_jobs()} by {margin} "
            f"(95%, corrected for {format_count(rival_count, 'rival')})."
        )
    sentence = f"no clear winner. {leader.title} has the highest {metric}, {value}, but "
    titles = format_list((row.title for row in ranking.incomplete or ranking.tied), 5)
    if ranking.incomplete:
        return sentence + f"jobs of {titles} are missing."
    if all(values[row].variance is None for row in ranking.order):
        return sentence + "one seed gives no interval."
    return sentence + f"is not surely ahead of {titles}."


def _compare_with_reference(comparison: Comparison) -> Iterator[str]:
    """Compare new methods with shipped results that have a different budget."""
    for reference, group in permutations(comparison.groups, 2):
        shipped = [run.manifest for run in reference.sources if run.shipped and run.manifest]
        suites = [manifest.name for manifest in shipped if not manifest.preview]
        shared = [key for key in group.budgets if key in reference.budgets and not key[1]]
        if not suites or not shared or all(source.shipped for source in group.sources):
            continue
        known = {method for manifest in shipped for method in manifest.methods}
        rows = [row for row in comparison.get_rows(group) if row.method not in known]
        yield from filter(None, (_describe_scores(comparison, row) for row in rows))
        subject = format_list(row.title for row in rows) or "Your run"
        steps = sum(group.budgets[key] for key in shared)
        ratio = steps / sum(reference.budgets[key] for key in shared)
        yield (
            f"{subject} had {abbreviate_number(100 * ratio)}% of the reference's "
            "training steps, so it is listed beside it, but not ranked against it. "
            "The learning curves show where the reference methods stood along the way. "
            f"For a ranking, train it alone at full budget: adaptbench run {suites[0]} "
            f"--methods FILE.py --families {' '.join(family for family, _ in shared)}"
        )


def _describe_scores(comparison: Comparison, row: Row) -> str:
    episode, scores = comparison.episodes[0], []
    for family in comparison.families:
        if (sample := comparison.get_scores(row, family, episode)) is not None:
            mean = format_estimate(stats.estimate_mean(sample), "margin", 2)
            title = comparison.settings.get_title(family)
            scores.append(f"{mean} on {title}{row.format_missing_jobs(family)}")
    sentence = f"{row.title} scores {format_list(scores)} in episode {episode}"
    return f"{sentence}, where 0 is the low anchor and 1 the high one." if scores else ""
