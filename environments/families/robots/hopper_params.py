"""Hopper-v5 with a hidden factor on each mass, friction and damping, as in ProMP and PEARL."""

from ...adapters.variation_family import build_variation_family
from ...family import Family, FamilyOptions
from ...physics.variations.grids import RANDOM_PARAMETERS

VARIATION = {
    "env": "Hopper-v5",
    "horizon": 200,
    "train": RANDOM_PARAMETERS | {"samples": 40},
    "test": RANDOM_PARAMETERS | {"samples": 10},
}


def build_family(name: str, options: FamilyOptions) -> Family:
    return build_variation_family(name, options, VARIATION, version="0")
