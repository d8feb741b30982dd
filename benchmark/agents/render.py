"""Renders a stored agent in one environment."""

import io
import math
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from adaptbench.environments import Rows, Simulator, Transition

from ..core.checksums import compute_sha256
from ..core.errors import AdaptbenchError, describe_error
from ..core.seeding import derive_seed, seed_global_generators
from ..harness.scoring import get_privileged_inputs
from ..harness.trials import run_trials
from ..storage.files import write_atomic
from ..storage.layout import get_directory_name
from .stored import load_agent

MAX_FPS = 25
MAX_FRAMES = 256
"""The approximate limit for a GIF. Longer trials skip frames."""
FINAL_PAUSE_MS = 1500
MAX_IMAGE_BYTES = 500_000_000
"""A larger file cannot be an earlier render, so it is not read."""


class _FrameRecorder(Simulator):
    """Wraps a simulator, and captures a frame every `stride` steps and at episode boundaries."""

    def __init__(self, simulator: Simulator, stride: int) -> None:
        super().__init__(1, simulator.horizon)
        self._simulator, self._stride = simulator, stride
        self.frames: list[Image.Image] = []

    def _reset(self, slots: np.ndarray) -> np.ndarray:
        self._simulator.rngs = self.rngs
        obs = self._simulator.reset(slots)
        self._capture_frame()
        return obs

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        obs, reward, terminated, truncated = self._simulator.step(actions, rows)
        if terminated[0] or truncated[0] or self.elapsed[0] % self._stride == 0:
            self._capture_frame()
        return obs, reward, terminated, truncated

    def _capture_frame(self) -> None:
        try:
            frame = Image.fromarray(self._simulator.render())
        except Exception as error:
            raise AdaptbenchError(f"cannot render a frame: {describe_error(error)}") from error
        self.frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))


def render_agent(
    run_dir: str | Path,
    method: str,
    family: str,
    *,
    env: int | None = None,
    seed: int = 0,
    episodes: int = 1,
    out: str | Path | None = None,
) -> Path:
    """Write a GIF of the first `episodes` of a trial, or a PNG of its last frame.

    `env` is an environment's index in the family, by default that of the first test environment.
    """
    if out is not None and Path(out).suffix.lower() not in (".gif", ".png"):
        raise AdaptbenchError(f"{out} must end in .gif or .png")
    stored = load_agent(run_dir, method, family, seed)
    protocol, privileges = stored.protocol, stored.privileges
    env_family = stored.family.limit_horizon(protocol.max_steps)
    env = env_family.test[0] if env is None else env
    scored_envs = sorted(env_family.test + (() if "per_env" in privileges else env_family.train))
    if env not in scored_envs:
        raise AdaptbenchError(f"{method} has the environments {scored_envs} of {family}, not {env}")
    if not 1 <= episodes <= protocol.episodes:
        raise AdaptbenchError(f"a trial has episodes 1 to {protocol.episodes}, not {episodes}")
    path = Path(out or f"{get_directory_name(method)}-{get_directory_name(family)}-{env}.gif")
    if path.exists() and not _is_unedited_render(path):
        raise AdaptbenchError(
            f"{path} exists and is not an unedited file from `render`: "
            "move it, or choose another --out"
        )

    with closing(env_family.create_simulator([env])) as simulator, seed_global_generators(seed):
        real_time_stride = math.ceil(simulator.fps / MAX_FPS)
        stride = max(real_time_stride, math.ceil(env_family.horizon * episodes / MAX_FRAMES))
        recorder = _FrameRecorder(simulator, stride)
        run_trials(
            stored.agent,
            recorder,
            env_family.action_space,
            episodes,
            get_episode_rng=lambda _, episode: np.random.default_rng(
                derive_seed(env_family.name, seed, env, 0, episode)
            ),
            rewards_visible=protocol.rewards_visible,
            privileged_inputs=get_privileged_inputs(env_family, privileges, [env]),
        )

    first, *rest = recorder.frames
    content = io.BytesIO()
    if path.suffix.lower() == ".png":
        rest[-1].save(content, "PNG")
    else:
        durations = [1000 * real_time_stride / simulator.fps] * len(rest) + [FINAL_PAUSE_MS]
        first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    write_atomic(path, _add_checksum(content.getvalue()))
    return path


def _add_checksum(image: bytes) -> bytes:
    """Insert the SHA-256 of a GIF or PNG as a comment, just before the format's end marker."""
    comment = f"adaptbench render {compute_sha256(image)}".encode()
    if image.startswith(b"GIF"):
        block = b"\x21\xfe" + bytes([len(comment)]) + comment + b"\0"
    else:
        chunk = b"tEXtComment\0" + comment
        block = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    end = -_get_end_marker_size(image)
    return image[:end] + block + image[end:]


def _get_end_marker_size(image: bytes) -> int:
    return 1 if image.startswith(b"GIF") else 12


def _is_unedited_render(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > MAX_IMAGE_BYTES:
        return False
    content = path.read_bytes()
    end = -_get_end_marker_size(content)
    block_size = len(_add_checksum(content[:3])) - 3
    return _add_checksum(content[: end - block_size] + content[end:]) == content
