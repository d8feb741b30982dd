"""HalfCheetah-v5 with one hidden actuator disabled, as in CaDM (Lee et al., 2020)."""

from ...adapters.variation_family import build_variation_family
from ...family import Family, FamilyOptions

VARIATION = {
    "env": "HalfCheetah-v5",
    "horizon": 1000,
    "train": [{"disabled": {name: True}} for name in ("bthigh", "bshin", "bfoot", "fthigh")],
    "test": [{"disabled": {name: True}} for name in ("fshin", "ffoot")],
    "validation": {"disabled": {"fthigh": True}},
}


def build_family(name: str, options: FamilyOptions) -> Family:
    return build_variation_family(name, options, VARIATION, version="0")
