"""Point estimates and 95% intervals. The sampling unit is the seed; each family is a stratum.

Strata may differ in size, and have equal weight.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from rliable import metrics
from scipy.special import betaincinv, stdtr, stdtrit

from .bootstrap import run_bootstrap

REPS = 10_000
REDUCED_REPS = 2_000
"""For standard errors, profiles and the probability of improvement."""

ALPHA = 0.05
METRICS = {
    "iqm": metrics.aggregate_iqm,
    "mean": metrics.aggregate_mean,
    "median": metrics.aggregate_median,
    "optimality_gap": metrics.aggregate_optimality_gap,
}

Strata = Sequence[np.ndarray]
"""For each family, a score for each seed."""

IntervalMethod = Literal["student", "percentile"]
"""`percentile` is rliable's interval, which covers less than 95% with few seeds."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None
    high: float | None = None
    """The 95% interval. A single seed gives none."""
    variance: float | None = None
    """Of `value`, with `df` degrees of freedom."""
    df: float = math.inf
    bias: float = 0.0
    """A known offset of `value`. Student's interval extends to `value - bias`, plus its margin."""


def estimate_mean(sample: np.ndarray) -> Estimate:
    """Estimate the mean, with Student's interval."""
    value, size = float(sample.mean()), len(sample)
    if size < 2:
        return Estimate(value)
    return _create_estimate(value, [(sample.var(ddof=1) / size, size - 1)], ALPHA)


def compute_mean_band(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return means over axis 0 and half-widths of Student's intervals (NaN for one seed)."""
    seed_count = len(samples)
    if seed_count < 2:
        return samples[0], np.full(samples.shape[1:], np.nan)
    quantile = stdtrit(seed_count - 1, 1 - ALPHA / 2)
    return samples.mean(0), quantile * samples.std(0, ddof=1) / math.sqrt(seed_count)


def estimate_difference(a: Estimate, b: Estimate, comparisons: int = 1) -> Estimate:
    """Estimate a - b with Welch's interval, Bonferroni-corrected for `comparisons`."""
    if a.variance is None or b.variance is None:
        return Estimate(a.value - b.value)
    components = [(a.variance, a.df), (b.variance, b.df)]
    return _create_estimate(a.value - b.value, components, ALPHA / comparisons, a.bias - b.bias)


def is_significantly_greater(a: Estimate, b: Estimate, comparisons: int = 1) -> bool:
    """Whether the interval of a - b lies above zero, by more than rounding error."""
    low = estimate_difference(a, b, comparisons).low
    return low is not None and low > 1e-9 * max(abs(a.value), abs(b.value))


def estimate_aggregates(
    strata: Strata, reps: int | None = None, interval: IntervalMethod = "student"
) -> dict[str, Estimate]:
    """Estimate each of `METRICS`. Variances, and so differences, do not depend on `interval`."""
    sizes = tuple(map(len, strata))
    scores, weights = np.concatenate(strata), _compute_run_weights(sizes)
    order, starts = np.argsort(scores, kind="stable"), np.cumsum((0, *sizes[:-1]))

    rliable_trim = (len(scores) // 4) / len(scores)

    def evaluate_metrics(counts: np.ndarray, trim: float = rliable_trim) -> np.ndarray:
        mass = counts * weights
        means = np.add.reduceat(mass * scores, starts, axis=1) * len(sizes)
        trimmed_mass = np.diff(mass[:, order].cumsum(axis=1).clip(trim, 1 - trim), prepend=trim)
        iqm = trimmed_mass @ scores[order] / (1 - 2 * trim)
        gap = 1 - mass @ scores.clip(max=1)
        return np.column_stack([iqm, means.mean(axis=1), np.median(means, axis=1), gap])

    evaluate_sample = partial(evaluate_metrics, np.ones((1, len(scores))))
    if len(set(sizes)) == 1:
        values = [metric(np.column_stack(strata)) for metric in METRICS.values()]
    else:
        values = list(evaluate_sample()[0])
    points = dict(zip(METRICS, map(float, values), strict=True))
    if min(sizes) < 2:
        return {name: Estimate(point) for name, point in points.items()}
    reps = reps or (REDUCED_REPS if interval == "student" else REPS)
    draws = run_bootstrap(evaluate_metrics, (sizes,), reps)
    # Resampling n seeds understates a variance by (n - 1) / n.
    variances = draws[:REDUCED_REPS].var(axis=0) * min(sizes) / (min(sizes) - 1)
    # rliable trims whole runs, and so less than a quarter unless their number divides by four.
    iqm_bias = points["iqm"] - float(evaluate_sample(trim=0.25)[0, 0])
    by_metric = dict(zip(METRICS, variances, strict=True))
    estimates = _compute_student_intervals(strata, points, by_metric, iqm_bias)
    if interval == "student":
        return estimates
    return {
        name: replace(estimates[name], low=low, high=high)
        for name, low, high in zip(METRICS, *_compute_percentiles(draws).tolist(), strict=True)
    }


def estimate_profile(
    strata: Strata, taus: np.ndarray, reps: int = REDUCED_REPS, interval: IntervalMethod = "student"
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the fraction of runs above each of `taus`, and its bounds with shape (2, taus)."""
    sizes = tuple(map(len, strata))
    above = (np.concatenate(strata)[:, None] > taus) * _compute_run_weights(sizes)[:, None]
    fractions = above.sum(axis=0)
    if min(sizes) < 2:
        return fractions, None
    if interval == "student":
        return fractions, _compute_binomial_interval(fractions, sizes)
    draws = run_bootstrap(lambda counts: counts @ above, (sizes,), reps)
    return fractions, _compute_percentiles(draws)


def estimate_improvement(
    x: Strata, y: Strata, reps: int = REDUCED_REPS, interval: IntervalMethod = "student"
) -> Estimate:
    """Estimate P(a run of `x` > a run of `y`) on a random family. A tie counts as 0.5."""
    sizes = tuple(map(len, x)), tuple(map(len, y))
    orders = list(map(np.argsort, y))
    # For each run of x: the number of runs of y below it, and the number not above it.
    ranks = [
        [np.searchsorted(b, a, side, sorter=order) for side in ("left", "right")]
        for a, b, order in zip(x, y, orders, strict=True)
    ]

    def evaluate_probability(counts: np.ndarray) -> np.ndarray:
        stratum_counts = np.split(counts, np.cumsum(sizes[0] + sizes[1])[:-1], axis=1)
        probabilities = []
        for i, (below, not_above) in enumerate(ranks):
            cumulative = np.zeros((len(counts), sizes[1][i] + 1))
            cumulative[:, 1:] = stratum_counts[len(x) + i][:, orders[i]].cumsum(axis=1)
            wins = stratum_counts[i] * (cumulative[:, below] + cumulative[:, not_above]) / 2
            probabilities.append(wins.sum(axis=1) / (sizes[0][i] * sizes[1][i]))
        return np.mean(probabilities, axis=0)

    value = evaluate_probability(np.ones((1, sum(sizes[0] + sizes[1]))))[0]
    if min(sizes[0] + sizes[1]) < 2:
        return Estimate(float(value))
    if interval == "student":
        # A family's estimate varies no more than a proportion of min(n, m) trials does.
        low, high = _compute_binomial_interval(value, tuple(map(min, *sizes, strict=True)))
    else:
        low, high = _compute_percentiles(run_bootstrap(evaluate_probability, sizes, reps))
    return Estimate(float(value), float(low), float(high))


def _compute_student_intervals(
    strata: Strata, points: dict[str, float], variances: dict[str, float], iqm_bias: float
) -> dict[str, Estimate]:
    """`variances` are the bootstrap's. The mean and the optimality gap have closed forms."""
    sizes = np.array(list(map(len, strata)))
    minimum_df = int(sizes.min()) - 1

    def estimate_linear(samples: Iterable[float]) -> tuple[float, float]:
        """From each family's sample variance: the variance of their mean, and its df."""
        terms = np.fromiter(samples, float) / sizes / len(sizes) ** 2
        variance, df = _pool_variances(list(zip(terms, sizes - 1, strict=True)))
        # Satterthwaite's df is too high in just those samples that understate the largest variance,
        # so this takes its harmonic mean with the lowest possible df.
        return variance, 2 / (1 / minimum_df + 1 / df)

    # The bootstrap cannot show that a family trimmed by chance might have reached the middle half.
    # So the IQM's variance is at least the mean's, once outliers are clipped at Tukey's fences.
    first, third = np.quantile(np.concatenate(strata), [0.25, 0.75])
    fences = first - 1.5 * (third - first), third + 1.5 * (third - first)
    iqm_floor, _ = estimate_linear(scores.clip(*fences).var(ddof=1) for scores in strata)
    components = {  # the IQM and the median may depend on one family alone, so they take its df
        "iqm": (max(variances["iqm"], iqm_floor), minimum_df),
        "mean": estimate_linear(scores.var(ddof=1) for scores in strata),
        "median": (variances["median"], minimum_df),
        "optimality_gap": estimate_linear(map(_estimate_gap_variance, strata)),
    }
    estimates = {
        name: _create_estimate(points[name], [component], ALPHA, iqm_bias if name == "iqm" else 0.0)
        for name, component in components.items()
    }
    # A family that left the middle by chance hardly moves the bootstrap's medians, so the median's
    # interval also spans the medians of the families' own bounds.
    median, gap = estimates["median"], estimates["optimality_gap"]
    family_bounds = np.array([(mean.low, mean.high) for mean in map(estimate_mean, strata)], float)
    bounds = np.array([np.median(family_bounds, axis=0), (median.low, median.high)], float)
    return estimates | {
        "median": replace(median, low=float(bounds.min()), high=float(bounds.max())),
        "optimality_gap": replace(gap, low=max(gap.low or 0.0, 0.0)),
    }


def _estimate_gap_variance(scores: np.ndarray) -> float:
    """The variance of min(score, 1), which a sample understates if few scores are below 1.

    For normal scores it is at most the scores' variance times the probability of a score below 1.
    That probability is taken from Student's predictive distribution, and doubled for its error.
    """
    seed_count, variance = len(scores), float(scores.var(ddof=1))
    if not variance:
        return 0.0
    distance = (1 - scores.mean()) / math.sqrt(variance * (1 + 1 / seed_count))
    bound = variance * min(1.0, 2 * float(stdtr(seed_count - 1, distance)))
    return max(bound, float(scores.clip(max=1).var(ddof=1)))


def _compute_binomial_interval(fractions: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """Clopper and Pearson's (low, high) for a mean of proportions, from `sizes` trials each.

    Unlike a standard error, it keeps a width where every trial has the same outcome.
    """
    trial_count = len(sizes) ** 2 / sum(1 / size for size in sizes)
    counts = trial_count * np.round([fractions, 1 - fractions], 12).clip(0, 1)  # of both outcomes
    lows = np.where(counts > 0, betaincinv(counts, counts[::-1] + 1, ALPHA / 2), 0)
    return np.array([lows[0], 1 - lows[1]])


def _pool_variances(components: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Sums independent (variance, degrees of freedom) pairs by Satterthwaite's rule."""
    variance = float(sum(term for term, _ in components))
    inverse_df = sum((term / variance) ** 2 / df for term, df in components) if variance else 0
    return variance, float(1 / inverse_df) if inverse_df else math.inf


def _create_estimate(
    value: float, components: Sequence[tuple[float, float]], alpha: float, bias: float = 0.0
) -> Estimate:
    """Add Student's interval. `components` are independent (variance, df) pairs."""
    variance, df = _pool_variances(components)
    dfs = [component[1] for component in components]
    if max(dfs) > 2 * min(dfs):  # Welch's df covers under 93% for 3 seeds against 10
        df = min(df, 2 * min(dfs))
    half_width = float(stdtrit(min(df, 1e9), 1 - alpha / 2)) * math.sqrt(variance)
    low, high = sorted((value, value - bias))
    return Estimate(value, low - half_width, high + half_width, variance, df, bias)


def _compute_run_weights(sizes: tuple[int, ...]) -> np.ndarray:
    return np.repeat(1 / (np.array(sizes) * len(sizes)), sizes)


def _compute_percentiles(draws: np.ndarray) -> np.ndarray:
    return np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2], axis=0)
