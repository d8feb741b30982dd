"""Reacher-v5, where the hidden angle rotates the pair of motor commands."""

from ...adapters.variation_family import build_rotated_family
from ...family import Family, FamilyOptions

SETTINGS = {"env": "Reacher-v5", "horizon": 25, "kwargs": {"reward_control_weight": 0.1}}


def build_family(name: str, options: FamilyOptions) -> Family:
    return build_rotated_family(name, options, SETTINGS, version="0")
