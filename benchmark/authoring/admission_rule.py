"""The arithmetic of the admission rule, which decides whether a family rewards adaptation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from ..core.text_format import format_list

ADMISSION_METHODS = ("random", "zero", "ppo-all", "ppo-oracle", "ppo-env")
SEED_COUNT = 3
MIN_HEADROOM_FRACTION = 0.25
MIN_STANDARD_ERRORS = 3
MIN_RECOVERED_FRACTION = 0.5
TABLE_HEADER = (
    *("family", "low", "ppo-all", "ppo-oracle", "ppo-env"),
    *("headroom", "std errors", "recovered", "verdict"),
)


@dataclass(frozen=True)
class Admission:
    """The admission rule's outcome for one family. A value that is undefined is NaN.

    The *range* is `ppo_env - low`, and the *headroom* is `ppo_env - ppo_all`.

    Attributes:
        failures: A description of each criterion that failed. Empty if the family is admitted.
        low: The higher of the mean returns of `random` and `zero`.
        ppo_all: The mean return of `ppo-all`.
        ppo_oracle: The mean return of `ppo-oracle`.
        ppo_env: The mean return of `ppo-env`.
        headroom_fraction: The headroom divided by the range.
        standard_errors: The headroom divided by its standard error over seeds.
        recovered_fraction: `ppo_oracle - ppo_all`, divided by the headroom.
    """

    failures: tuple[str, ...]
    low: float = math.nan
    ppo_all: float = math.nan
    ppo_oracle: float = math.nan
    ppo_env: float = math.nan
    headroom_fraction: float = math.nan
    standard_errors: float = math.nan
    recovered_fraction: float = math.nan

    def format_cells(self) -> list[str]:
        """Return the cells under `TABLE_HEADER`, from "low" to "verdict"."""
        returns = (self.low, self.ppo_all, self.ppo_oracle, self.ppo_env)
        magnitude = max(map(abs, returns))
        decimals = max(0, 2 - math.floor(math.log10(magnitude))) if magnitude > 0 else 0
        columns = [
            *((value, decimals) for value in returns),
            (self.headroom_fraction, 2),
            (self.standard_errors, 1),
            (self.recovered_fraction, 2),
        ]
        cells = ["-" if math.isnan(value) else f"{value:z.{places}f}" for value, places in columns]
        return [*cells, f"fail: {'; '.join(self.failures)}" if self.failures else "pass"]


def evaluate_admission(returns: Mapping[str, Sequence[float]]) -> Admission:
    """Apply the admission rule to one family's validation returns.

    Args:
        returns: For each of `random`, `zero`, `ppo-all`, `ppo-oracle` and `ppo-env`, one value per
            seed: the return of episode 1, averaged over the validation environments.

    Returns:
        The statistics, and the criteria that failed. If a method has fewer than three returns or a
        non-finite one, the family fails without statistics, since the other seeds are biased.
    """
    if incomplete := [
        name
        for name in ADMISSION_METHODS
        if len(returns.get(name, ())) < SEED_COUNT or not all(map(math.isfinite, returns[name]))
    ]:
        return Admission((f"missing results of {format_list(incomplete)}",))
    random, zero, ppo_all, ppo_oracle, ppo_env = (fmean(returns[n]) for n in ADMISSION_METHODS)
    low, headroom = max(random, zero), ppo_env - ppo_all
    if ppo_env <= low:
        return Admission(("ppo-env <= low",), low, ppo_all, ppo_oracle, ppo_env)

    samples = returns["ppo-env"], returns["ppo-all"]
    standard_error = math.sqrt(sum(variance(sample) / len(sample) for sample in samples))
    fraction = headroom / (ppo_env - low)
    if standard_error:
        standard_errors = headroom / standard_error
    else:
        standard_errors = math.copysign(math.inf, headroom) if headroom else 0.0
    recovered = (ppo_oracle - ppo_all) / headroom if headroom > 0 else math.nan
    criteria = (
        ("headroom", fraction, MIN_HEADROOM_FRACTION),
        ("std errors", standard_errors, MIN_STANDARD_ERRORS),
        ("recovered", recovered, MIN_RECOVERED_FRACTION),
    )
    failures = tuple(f"{name} < {minimum}" for name, value, minimum in criteria if value < minimum)
    return Admission(
        failures, low, ppo_all, ppo_oracle, ppo_env, fraction, standard_errors, recovered
    )
