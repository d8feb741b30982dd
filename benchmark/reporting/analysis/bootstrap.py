"""A vectorized stratified bootstrap with the same random draws as rliable's.

A repetition is represented by the number of times that it drew each run, so that a statistic is
evaluated for all repetitions at once.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

SEED = 0
CHUNK_SIZE = 1_000_000
"""Runs times repetitions that are evaluated at once."""

SampleSizes = tuple[tuple[int, ...], ...]
"""The stratum sizes of each independent sample."""


def run_bootstrap(
    statistic: Callable[[np.ndarray], np.ndarray], samples: SampleSizes, reps: int
) -> np.ndarray:
    """`statistic` maps counts of shape (repetitions, runs) to values along the same first axis."""
    is_one_chunk = reps * sum(map(sum, samples)) <= CHUNK_SIZE
    chunks = _get_cached_counts(samples, reps) if is_one_chunk else _draw_counts(samples, reps)
    return np.concatenate([statistic(chunk) for chunk in chunks])


@lru_cache(maxsize=2)
def _get_cached_counts(samples: SampleSizes, reps: int) -> list[np.ndarray]:
    """Methods with equal seed counts share their draws."""
    return list(_draw_counts(samples, reps))


def _draw_counts(samples: SampleSizes, reps: int) -> Iterator[np.ndarray]:
    """Yield chunks of shape (repetitions, runs), with runs ordered by sample, then stratum.

    Every call starts from `SEED`, so that no method's interval depends on another method.
    """
    sizes = np.concatenate(samples)
    sample = np.repeat(np.arange(len(samples)), list(map(sum, samples)))
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    start = (np.cumsum(sizes) - sizes)[stratum]
    run_count = len(stratum)
    # rliable fills one runs × tasks matrix per sample, in row-major order.
    order = np.lexsort((stratum, np.arange(run_count) - start, sample))
    rng, max_reps = np.random.RandomState(SEED), max(1, CHUNK_SIZE // run_count)
    for offset in range(0, reps, max_reps):
        shape = min(max_reps, reps - offset), run_count
        indices = rng.randint(sizes[stratum[order]], size=shape) + start[order]
        flat_indices = (indices + run_count * np.arange(shape[0])[:, None]).ravel()
        yield np.bincount(flat_indices, minlength=indices.size).reshape(shape).astype(float)
