"""Nothing that an agent does while a checkpoint is scored reaches the training process."""

import os
import signal
import sys
import threading
from types import ModuleType

import numpy as np
import pytest
import torch
from harness_toys import RecordingAgent, train_with

from adaptbench.benchmark import Agent, ContractError
from adaptbench.benchmark.harness.isolation.results import extract_frames

GLOBAL_BUFFER = []
GLOBAL_WEIGHTS = {"action": 0}


@pytest.fixture(params=["forked", "spawned"])
def process_kind(request, monkeypatch):
    """A process that has imported JAX takes the same path as one that uses CUDA."""
    if request.param == "spawned":
        monkeypatch.setitem(sys.modules, "jax", ModuleType("jax"))


class CallbackAgent(Agent):
    class_buffer = []  # noqa: RUF012

    def __init__(self, get_action=lambda: 0, callbacks=()):
        self.get_action, self.callbacks = get_action, callbacks

    def act(self, obs):
        return np.full((len(obs), 1), self.get_action())

    def observe(self, step):
        for callback in self.callbacks:
            callback(step.reward)


def test_no_shared_object_carries_test_transitions_into_training(process_kind, tmp_path):
    bound_buffer, closure_buffer, path = [], [], tmp_path / "buffer.txt"

    def train(ctx):
        with path.open("w") as file:
            callbacks = [
                bound_buffer.extend,
                lambda rewards: closure_buffer.extend(rewards),
                lambda rewards: GLOBAL_BUFFER.extend(rewards),
                lambda rewards: CallbackAgent.class_buffer.extend(rewards),
                lambda rewards: print(*rewards, file=file, flush=len(rewards) > 1),
            ]
            agent = CallbackAgent(callbacks=callbacks)
            ctx.rollout(agent, [1], episodes=1)
            ctx.checkpoint(agent)

    GLOBAL_BUFFER.clear()
    CallbackAgent.class_buffer.clear()
    assert len(train_with(train)[1].findings.curve) == 1
    assert bound_buffer == closure_buffer == GLOBAL_BUFFER == CallbackAgent.class_buffer == [1, 2]
    assert path.read_text().split() == ["1.0", "2.0"]


def test_each_checkpoint_scores_the_current_weights(process_kind):
    def train(ctx):
        weights = {}
        agent = CallbackAgent(lambda: weights["action"] + GLOBAL_WEIGHTS["action"] + ctx.seed)
        for weights["action"], GLOBAL_WEIGHTS["action"] in [(1, 0), (1, 1), (2, 1)]:
            ctx.checkpoint(agent)

    # The test environments return 2 x 700 x action + 3 and 3 x 800 x action + 6.
    expected = [[1900 * action + 4.5] * 3 for action in (1, 2, 3)]
    assert [point.returns for point in train_with(train)[1].findings.curve] == expected


def test_failures_in_the_child_process_name_their_cause(process_kind):
    class CustomError(Exception):
        def __init__(self, code, reason):
            super().__init__(f"{reason} {code}")

    def raise_custom_error():
        raise CustomError(7, "bad weights")

    def train(ctx):
        with pytest.raises(ContractError, match="NaN"):
            ctx.checkpoint(CallbackAgent(lambda: np.nan))
        with pytest.raises(RuntimeError, match="CustomError: bad weights 7") as raised:
            ctx.checkpoint(CallbackAgent(raise_custom_error))
        assert extract_frames(raised.value)[-1].name == "raise_custom_error"
        ctx.checkpoint(CallbackAgent(lambda: os.kill(os.getpid(), signal.SIGKILL)))

    with pytest.raises(ContractError, match="checkpoint died of signal 9"):
        train_with(train)


def test_only_a_spawned_process_needs_a_picklable_agent(monkeypatch):
    agent = CallbackAgent(threading.Lock().locked)
    assert train_with(lambda ctx: ctx.checkpoint(agent))[1].findings.curve[0].returns == [4.5] * 3
    monkeypatch.setitem(sys.modules, "jax", ModuleType("jax"))
    with pytest.raises(ContractError, match=r"picklable.*lock"):
        train_with(lambda ctx: ctx.checkpoint(agent))


def test_an_agent_that_torch_refuses_to_run_after_a_fork_is_still_scored(monkeypatch):
    monkeypatch.setattr(sys, "is_parent_memory", True, raising=False)

    def get_action():
        if hasattr(sys, "is_parent_memory"):
            raise RuntimeError("Unable to handle autograd's threading in combination with fork")
        return 1

    result = train_with(lambda ctx: ctx.checkpoint(CallbackAgent(get_action)))[1]
    assert result.findings.curve[0].returns == [1904.5] * 3


def test_a_checkpoint_neither_repeats_output_nor_warns_about_threads(capfd, recwarn):
    def train(ctx):
        print("before", end="")
        ctx.checkpoint(RecordingAgent())

    (thread := threading.Thread(target=(finished := threading.Event()).wait)).start()
    try:
        train_with(train)
    finally:
        finished.set()
        thread.join()
    assert (capfd.readouterr().out, recwarn.list) == ("before", [])


def test_a_checkpoint_runs_torch_after_training_has_started_its_thread_pool():
    def get_action():
        return float(torch.ones(1_000_000).mul(2).max())

    def get_action_before_timeout():
        signal.alarm(30)  # kills a deadlocked child process
        return get_action()

    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        get_action()
        result = train_with(lambda ctx: ctx.checkpoint(CallbackAgent(get_action_before_timeout)))
    finally:
        torch.set_num_threads(thread_count)
    assert result[1].findings.curve[0].returns == [3804.5] * 3
