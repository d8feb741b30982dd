"""The commit and package versions that produced a result."""

import json
import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGES = ("adaptbench", "gymnasium", "mujoco", "numpy", "torch")


@cache
def get_versions() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), "machine": platform.machine(), **packages}


def get_commit() -> str | None:
    """Return the commit of adaptbench's checkout or git URL, with "-dirty" if it is edited."""
    root = Path(__file__).resolve().parents[2]
    if not (root / ".git").exists():
        direct_url = metadata.distribution("adaptbench").read_text("direct_url.json")
        return json.loads(direct_url or "{}").get("vcs_info", {}).get("commit_id")

    def run_git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        changes = run_git("status", "--porcelain", "benchmark", "environments", "methods")
        return run_git("rev-parse", "HEAD") + ("-dirty" if changes else "")
    except OSError, subprocess.CalledProcessError:
        return None
