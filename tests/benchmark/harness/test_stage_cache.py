"""`TrainContext.stage` gives the same result with and without its cache."""

import numpy as np
import pytest
from harness_toys import RecordingAgent, sample_random_streams, train_with

from adaptbench.benchmark import BudgetExceededError
from adaptbench.benchmark.harness.stages import StageCache


class StagedTraining:
    """A training run with one stage, which counts how often the stage is built."""

    def __init__(self, cache_directory):
        self.cache_directory, self.build_count = cache_directory, 0

    def __call__(self, size=1, scope="scope", before_stage=lambda ctx: None, **options):
        logs = []

        def train(ctx):
            def build():
                self.build_count += 1
                samples = sample_random_streams(ctx)
                ctx.log(loss=0.5)
                ctx.diagnose(fit=0.25)
                ctx.checkpoint(RecordingAgent())
                return {"samples": np.array(samples), "strided": np.arange(6).reshape(2, 3).T}

            before_stage(ctx)
            arrays = ctx.stage("collect", {"size": size}, build)
            return {name: arrays[name].tolist() for name in arrays}, sample_random_streams(ctx)

        cache = scope and StageCache(self.cache_directory, scope)
        output, result = train_with(
            train, stages=cache, on_log=lambda *entry: logs.append(entry), **options
        )
        return output, result.steps, result.findings, logs


@pytest.fixture
def training(tmp_path):
    return StagedTraining(tmp_path)


def test_a_cached_stage_consumes_the_same_steps_and_replays_all_output(training):
    built, cached = training(), training()
    assert training.build_count == 1
    assert built == cached == training(scope=None)
    (arrays, _), steps, findings, logs = cached
    assert arrays["strided"] == [[0, 3], [1, 4], [2, 5]]
    assert (steps, findings.diagnostics, logs) == (4, {"fit": 0.25}, [(2, {"loss": 0.5})])
    with pytest.raises(BudgetExceededError, match="0 are used"):
        training(budget=1)


def test_a_stage_is_rebuilt_for_other_options_another_scope_or_a_corrupt_file(training, tmp_path):
    expected = training()
    (file,) = tmp_path.glob("*.safetensors")
    file.write_bytes(file.read_bytes()[:-1] + b"\xff")
    assert training() == expected
    training(size=2)
    training(scope="other")
    assert training.build_count == 4


def test_a_stage_does_not_depend_on_earlier_use_of_the_random_streams(training):
    def get_arrays(**options):
        return training(scope=None, **options)[0][0]

    arrays = get_arrays(before_stage=lambda ctx: (ctx.make_envs([0]), np.random.random()))
    assert arrays == get_arrays() != get_arrays(seed=1)


def test_the_key_of_a_stage_includes_the_options_of_earlier_stages(tmp_path):
    def run_two_stages(size):
        def train(ctx):
            first = ctx.stage("first", size, lambda: {"x": np.array([size])})
            return ctx.stage("second", None, lambda: {"y": first["x"] * 2})["y"].item()

        return train_with(train, stages=StageCache(tmp_path, "scope"))[0]

    assert [run_two_stages(size) for size in (1, 5, 1)] == [2, 10, 2]
