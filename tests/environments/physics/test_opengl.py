"""Headless rendering shares a process with training."""

import subprocess
import sys

RENDER_THEN_IMPORT_TRITON = """
import contextlib, gymnasium, adaptbench.environments
env = gymnasium.make("adaptbench/Swimmer-v0", render_mode="rgb_array")
env.reset(seed=0)
assert env.render().std() > 0
env.close()
with contextlib.suppress(ImportError):
    import triton  # as torch.optim does on first use
"""


def test_triton_can_be_imported_after_rendering():
    subprocess.run([sys.executable, "-c", RENDER_THEN_IMPORT_TRITON], check=True)
