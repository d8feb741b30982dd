"""HalfCheetah-v5, where each motor has a hidden sign."""

from ...adapters.variation_family import build_variation_family
from ...family import Family, FamilyOptions

MOTOR_COUNT = 6
# Bit i of a pattern reverses actuator i. A held-out pattern comes with its complement, so each
# motor is reversed in exactly half of every split.
TEST = sorted(p for low in (3, 5, 10, 12, 17, 22, 24, 31) for p in (low, 63 - low))
VALIDATION = sorted(p for low in (6, 9, 15, 18, 20, 29) for p in (low, 63 - low))
TRAIN = [pattern for pattern in range(2**MOTOR_COUNT) if pattern not in TEST]

VARIATION = {"env": "HalfCheetah-v5", "horizon": 200} | {
    split_name: [
        {"reversed": {str(motor): bool(pattern >> motor & 1) for motor in range(MOTOR_COUNT)}}
        for pattern in patterns
    ]
    for split_name, patterns in (("train", TRAIN), ("test", TEST), ("validation", VALIDATION))
}


def build_family(name: str, options: FamilyOptions) -> Family:
    return build_variation_family(name, options, VARIATION, version="0")
