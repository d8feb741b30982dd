"""The fraction of each family's headroom that a method recovers."""

from dataclasses import dataclass

from ..loading.model import Row
from . import stats
from .comparison import Comparison

MIN_NORMALIZED_HEADROOM = 0.1
"""A smaller divisor turns a negligible difference between methods into a large fraction."""


@dataclass(frozen=True)
class HeadroomRecovery:
    upper: Row
    baseline: Row
    fractions: dict[str, dict[Row, float]]
    """(method - baseline) / (upper - baseline) in mean return, by family with clear headroom."""


def compute_headroom_recovery(comparison: Comparison, episode: int) -> HeadroomRecovery | None:
    """Use the first budget group with both anchor methods. None if it has no fraction to show."""
    pairs = (pair[1:] for pair in comparison.list_headroom_pairs() if pair[0] == "per_env")
    if (pair := next(pairs, None)) is None:
        return None
    upper, baseline = pair
    fractions = {}
    for family in comparison.families:
        if bounds := _find_clear_headroom(comparison, upper, baseline, family, episode):
            low, high = bounds
            fractions[family] = {
                row: (estimate.value - low) / (high - low)
                for row, estimate in comparison.estimate_returns(family, episode).items()
                if row.group is upper.group and row not in pair and not is_low_anchor(row)
            }
    return HeadroomRecovery(upper, baseline, fractions) if any(fractions.values()) else None


def _find_clear_headroom(
    comparison: Comparison, upper: Row, baseline: Row, family: str, episode: int
) -> tuple[float, float] | None:
    """Return the mean returns of `baseline` and `upper`, if the second is clearly higher."""
    low, high = (comparison.get_returns(row, family, episode) for row in (baseline, upper))
    if low is None or high is None:
        return None
    if not stats.is_significantly_greater(stats.estimate_mean(high), stats.estimate_mean(low)):
        return None
    scores = (comparison.get_scores(row, family, episode) for row in (baseline, upper))
    means = [sample.mean() for sample in scores if sample is not None]
    if means and means[1] - means[0] < MIN_NORMALIZED_HEADROOM:
        return None
    return float(low.mean()), float(high.mean())


def is_low_anchor(row: Row) -> bool:
    return any(row.method in manifest.anchors.low for manifest in row.group.manifests)
