"""Measures the coverage of the report's 95% intervals by simulation. Prints Markdown tables."""

import numpy as np
from scipy.special import ndtri

from adaptbench.benchmark.reporting.analysis import stats

SCENARIOS = {
    "1 family": ([0.7], [0.1]),
    "1 family, above 1": ([1.15], [0.1]),
    "3 families, far apart": ([0.1, 0.3, 0.9], [0.01] * 3),
    "4 families, identical": ([0.6] * 4, [0.1] * 4),
    "4 families, unequal variances": ([0.9, 0.5, 0.7, 1.0], [0.1, 0.05, 0.15, 0.2]),
    "4 families, one noisy": ([0.5, 0.6, 0.7, 0.8], [0.03, 0.2, 0.03, 0.03]),
    "4 families, lowest noisy": ([0.2, 0.5, 0.8, 0.9], [0.3, 0.02, 0.02, 0.02]),
    "4 families, above 1": ([1.1, 1.15, 1.2, 1.3], [0.1] * 4),
    "12 families": (np.linspace(0.2, 1.1, 12), np.tile([0.05, 0.1, 0.2], 4)),
}
"""Each family's mean score, and its standard deviation over seeds."""
RIVALS = [(0, 1), (0.5, 0.1), (3, 1)]
"""(How far below the method its mean is, its standard deviation), in the method's deviations."""
PROFILE_QUANTILES = [0.02, 0.25, 0.5, 0.75, 0.98]
STUCK_SHARE = 0.15
"""In the non-normal study, the share of seeds that earn a third of their score."""
EXPERIMENT_COUNT, REPS, POPULATION_SIZE, METHOD_COUNT = 2000, 500, 20_000, 5


def sample_scores(rng, means, deviations, shape, stuck_share):
    """(*shape, families)"""
    scores = means + deviations * rng.normal(size=(*shape, len(means)))
    return np.where(rng.random(scores.shape) < stuck_share, scores / 3, scores)


def compute_truth(means, deviations, stuck_share):
    """A (seeds, families) population from evenly spaced quantiles, and its aggregates."""

    def compute_quantiles(share):
        size = round(POPULATION_SIZE * share)
        return means + deviations * ndtri((np.arange(size) + 0.5) / max(size, 1))[:, None]

    population = np.vstack([compute_quantiles(1 - stuck_share), compute_quantiles(stuck_share) / 3])
    return population, {name: metric(population) for name, metric in stats.METRICS.items()}


def compute_win_probability(population, rival_population):
    columns = zip(population.T, np.sort(rival_population, axis=0).T, strict=True)
    return np.mean([np.searchsorted(y, x).mean() / len(y) for x, y in columns])


def compute_coverage(estimates, truth):
    return 100 * np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


def measure_coverage(
    scenario, seeds, interval="student", stuck_share=0, experiment_count=EXPERIMENT_COUNT
):
    """Percentages by quantity, each the lowest over `RIVALS` and `PROFILE_QUANTILES`."""
    rng = np.random.default_rng([seeds, list(SCENARIOS).index(scenario)])
    means, deviations = map(np.array, SCENARIOS[scenario])

    def simulate_experiments(means, deviations):
        runs = sample_scores(rng, means, deviations, (experiment_count, seeds), stuck_share)
        samples = [list(run.T) for run in runs]
        estimates = [stats.estimate_aggregates(sample, REPS, interval) for sample in samples]
        return samples, estimates, *compute_truth(means, deviations, stuck_share)

    samples, estimates, population, truth = simulate_experiments(means, deviations)
    result = {
        name: compute_coverage((metrics[name] for metrics in estimates), truth[name])
        for name in truth
    }
    taus = np.quantile(population, PROFILE_QUANTILES)
    fractions = (population[..., None] > taus).mean(axis=(0, 1))
    bands = np.array(
        [stats.estimate_profile(sample, taus, REPS, interval)[1] for sample in samples]
    )
    result["profile"] = (
        100 * ((bands[:, 0] <= fractions) & (fractions <= bands[:, 1])).mean(0).min()
    )
    family_means = [stats.estimate_mean(sample[0]) for sample in samples]
    result["family mean"] = compute_coverage(family_means, population[:, 0].mean())

    for shift, ratio in RIVALS:
        rivals, rival_estimates, rival_population, rival_truth = simulate_experiments(
            means - shift * deviations, ratio * deviations
        )
        pairs = list(zip(estimates, rival_estimates, strict=True))
        coverages = {
            "improvement": compute_coverage(
                (
                    stats.estimate_improvement(*xy, REPS, interval)
                    for xy in zip(samples, rivals, strict=True)
                ),
                compute_win_probability(population, rival_population),
            ),
            **{
                f"{name} difference": compute_coverage(
                    (stats.estimate_difference(a[name], b[name]) for a, b in pairs),
                    truth[name] - rival_truth[name],
                )
                for name in ("iqm", "mean")
            },
            "family difference": compute_coverage(
                map(
                    stats.estimate_difference,
                    family_means,
                    (stats.estimate_mean(r[0]) for r in rivals),
                    strict=True,
                ),
                population[:, 0].mean() - rival_population[:, 0].mean(),
            ),
        }
        result |= {name: min(value, result.get(name, 100)) for name, value in coverages.items()}

    iqms = [metrics["iqm"] for metrics in estimates]
    groups = (iqms[i : i + METHOD_COUNT] for i in range(experiment_count - METHOD_COUNT + 1))
    ranked = (sorted(group, key=lambda iqm: -iqm.value) for group in groups)
    wins = [
        all(stats.is_significantly_greater(top, rival, len(rest)) for rival in rest)
        for top, *rest in ranked
    ]
    return result | {"false bold": 100 * np.mean(wins)}


def format_row(scenario, seeds, result):
    return f"| {scenario} | {seeds} | {' | '.join(f'{value:.1f}' for value in result.values())} |"


if __name__ == "__main__":
    main_scenarios = ["1 family", "4 families, unequal variances"]
    for title, scenarios, options in [
        ("default", SCENARIOS, {}),
        ("stuck seeds", main_scenarios, {"stuck_share": STUCK_SHARE, "experiment_count": 500}),
        ("percentile", main_scenarios, {"interval": "percentile", "experiment_count": 500}),
    ]:
        print(f"\n{title}")
        for scenario in scenarios:
            for seeds in (3, 5, 10):
                print(
                    format_row(scenario, seeds, measure_coverage(scenario, seeds, **options)),
                    flush=True,
                )
