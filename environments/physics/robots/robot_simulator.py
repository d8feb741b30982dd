"""The base of every robot that runs on `mujoco.batch`, with one model per slot."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch
lazy from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer

from ...simulator import DivergenceError, Rows, Simulator
from ..mujoco_models import find_tracking_camera
from ..opengl import require_opengl

_FRAME_SIZE = (480, 360)


class RobotSimulator(Simulator):
    """Slot i runs on `models[i]`, for `frame_skip` physics steps per action."""

    def __init__(
        self, models: Sequence[mujoco.MjModel], horizon: int, threads: int, frame_skip: int
    ) -> None:
        super().__init__(len(models), horizon)
        self._models, self._threads = list(models), min(threads, len(models))
        self._frame_skip = frame_skip
        self._dt = frame_skip * models[0].opt.timestep
        self.fps = round(1 / self._dt, 6)
        self._create_batch()

    def __getstate__(self) -> tuple[dict[str, Any], np.ndarray]:
        """A `Batch` and a renderer cannot be pickled, so store the batch's state array instead."""
        excluded = ("batch", "_qpos", "_qvel", "_ctrl", "_renderer")
        attributes = {name: value for name, value in vars(self).items() if name not in excluded}
        return attributes, self.batch.state.copy()

    def __setstate__(self, state: tuple[dict[str, Any], np.ndarray]) -> None:
        vars(self).update(state[0])
        self._create_batch()
        self.batch.state[:] = state[1]

    def _create_batch(self) -> None:
        self.batch = Batch(self._models[0], len(self._models), self._threads)
        self.batch.set_models(self._models)
        self._qpos, self._qvel, self._ctrl = map(self.batch.bind, ("qpos", "qvel", "ctrl"))
        self._renderer: Any = None

    def set_models(self, models: Sequence[mujoco.MjModel]) -> None:
        """Run slot i on `models[i]` from now on, keeping its state."""
        if (models := list(models)) != self._models:
            self._models = models
            self.batch.set_models(models)

    def render(self, slot: int = 0) -> np.ndarray:
        if self._renderer is None:
            require_opengl()
            model = self.batch.get_model(slot)
            self._renderer = MujocoRenderer(model, mujoco.MjData(model), None, *_FRAME_SIZE)
            self._renderer.camera_id = find_tracking_camera(model)
        else:
            self._renderer.viewer.make_context_current()  # another renderer's may be current
        model = self.batch.get_model(slot, self._renderer.model)
        # Without a GPU, shadows and reflections dominate the rendering time.
        model.light_castshadow[:] = model.mat_reflectance[:] = 0
        self._renderer.data.qpos = self._qpos[slot]
        mujoco.mj_forward(model, self._renderer.data)
        return np.asarray(self._renderer.render("rgb_array"))

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    @abstractmethod
    def _randomize_state(
        self, rng: np.random.Generator, qpos: np.ndarray, qvel: np.ndarray
    ) -> None:
        """Turn one slot's default `qpos` and `qvel` into an initial state, in place."""

    @abstractmethod
    def _get_observations(self, rows: Rows) -> np.ndarray: ...

    def _reset(self, slots: np.ndarray) -> np.ndarray:
        self.batch.reset(slots, stage=mujoco.mjtStage.mjSTAGE_NONE)
        for slot in slots:
            self._randomize_state(self.rngs[slot], self._qpos[slot], self._qvel[slot])
        self.batch.forward(slots)
        return self._get_observations(slots)

    def _step_physics(self, controls: np.ndarray, rows: Rows) -> None:
        self._ctrl[rows] = controls
        self.batch.step(None if isinstance(rows, slice) else rows, self._frame_skip)
        # MuJoCo restarts an unstable simulation, and reports it only in this counter.
        if self.batch.warning.any():
            warning_name = mujoco.mjtWarning(int(np.argwhere(self.batch.warning)[0, 1])).name
            raise DivergenceError(f"the MuJoCo simulation diverged ({warning_name})")
