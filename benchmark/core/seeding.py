"""Derives independent seeds from labels, so that no random stream depends on another's use."""

import json
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from .checksums import compute_sha256


def compute_digest(*parts: object) -> str:
    """A stable hash of JSON values."""
    return compute_sha256(json.dumps(parts, sort_keys=True).encode())


def derive_seed(*parts: object) -> int:
    """A 64-bit seed that depends only on `parts`."""
    return int(compute_digest(*parts)[:16], 16)


@contextmanager
def seed_global_generators(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch, and restore their states on exit."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if (torch := sys.modules.get("torch")) is not None:
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
            stack.enter_context(torch.random.fork_rng(devices=gpus))
            torch.manual_seed(seed)
        yield
