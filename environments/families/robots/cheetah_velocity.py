"""HalfCheetah-v5 with a hidden target velocity, as in PEARL (Rakelly et al., 2019)."""

from ...adapters.variation_family import build_variation_family
from ...family import Family, FamilyOptions

VELOCITIES = [round(0.075 * step, 3) for step in range(1, 41)]
TEST_VELOCITIES = VELOCITIES[2::4]

VARIATION = {
    "env": "HalfCheetah-v5",
    "horizon": 200,
    "kwargs": {"ctrl_cost_weight": 0.05},
    "reward_only": True,
    "train": {"target_velocity": [value for value in VELOCITIES if value not in TEST_VELOCITIES]},
    "test": {"target_velocity": TEST_VELOCITIES},
    "validation": {"target_velocity": [VELOCITIES[index] for index in (4, 8, 16, 20, 24, 32, 36)]},
}


def build_family(name: str, options: FamilyOptions) -> Family:
    return build_variation_family(name, options, VARIATION, version="0")
