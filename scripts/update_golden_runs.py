"""Updates tests/methods/golden_runs.json after a version was raised or a case was added."""

import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "methods"))

from golden_runs import DATA_FILE, update_entries

if __name__ == "__main__":
    torch.set_num_threads(1)
    try:
        update_entries()
    except ValueError as error:
        sys.exit(f"{DATA_FILE.name} was not written: {error}")
    print(f"{DATA_FILE.name} is up to date")
