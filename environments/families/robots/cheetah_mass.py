"""HalfCheetah-v5 with hidden factors on mass and damping, as in CaDM (Lee et al., 2020)."""

from ...adapters.variation_family import build_variation_family
from ...family import Family, FamilyOptions

TRAIN_FACTORS = [0.75, 0.85, 1.0, 1.15, 1.25]
TEST_FACTORS = [[0.2, 0.3], [0.4, 0.5], [1.5, 1.6], [1.7, 1.8]]

VARIATION = {
    "env": "HalfCheetah-v5",
    "horizon": 1000,
    "train": {"mass": TRAIN_FACTORS, "damping": TRAIN_FACTORS},
    "test": [{"mass": factors, "damping": factors} for factors in TEST_FACTORS],
    # The two corners of the training grid beyond which the test contexts lie.
    "validation": [
        {"mass": 0.75, "damping": [0.75, 0.85]},
        {"mass": 0.85, "damping": 0.75},
        {"mass": 1.15, "damping": 1.25},
        {"mass": 1.25, "damping": [1.15, 1.25]},
    ],
}


def build_family(name: str, options: FamilyOptions) -> Family:
    return build_variation_family(name, options, VARIATION, version="0")
