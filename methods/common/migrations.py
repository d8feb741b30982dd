"""Migrates the array names of agents that were stored by an earlier release."""

import re

from adaptbench.benchmark import Arrays

RENAMED_ATTRIBUTES = {
    "causes": "input_normalizer",
    "centres": "centroids",
    "head": "distribution",
    "identifier": "dynamics_encoder",
    "known": "ensemble_z_pi",
    "normalise": "normalizer",
    "parent": "base_policy",
    "read": "readout",
    "scout": "probe_policy",
    "standardise": "normalizer",
    "surprise": "residual_normalizer",
    "to_tags": "context_head",
}
"""The current name for each former component of a dotted array name."""


def migrate_array_names(arrays: Arrays) -> Arrays:
    """Return `arrays` with each array also under its current name."""
    return {
        re.sub(r"\w+", lambda match: RENAMED_ATTRIBUTES.get(match[0], match[0]), name): array
        for name, array in arrays.items()
    } | arrays
