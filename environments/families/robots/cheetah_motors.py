"""HalfCheetah-v5, where the hidden angle rotates each of the three pairs of motor commands."""

from ...adapters.variation_family import build_rotated_family
from ...family import Family, FamilyOptions

SETTINGS = {"env": "HalfCheetah-v5", "horizon": 200}


def build_family(name: str, options: FamilyOptions) -> Family:
    return build_rotated_family(name, options, SETTINGS, version="0")
