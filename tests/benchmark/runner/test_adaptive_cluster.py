"""The recipes of docs/cluster.md on an adaptive cluster, all on 127.0.0.1."""

from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import LocalCluster
from runner_tools import read_manifest_json, run_tiny_suite, wait_until, write_plugin

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def cluster():
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "100ms"}),
        LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **LOOPBACK) as cluster,
    ):
        yield cluster


@pytest.mark.parametrize(("minimum", "workers"), [(2, None), (0, 2)])
def test_the_cluster_grows_and_replaces_a_lost_worker(cluster, minimum, workers, tmp_path):
    cluster.adapt(minimum=minimum, maximum=2, interval="100ms", target_duration="100ms")
    (block_file := tmp_path / "block").touch()
    method = write_plugin(
        tmp_path / "blocking.py",
        "blocking",
        top="import time",
        train=f"open(f'{tmp_path}/started-{{os.getpid()}}', 'w').close()\n"
        f"        while os.path.exists('{block_file}'): time.sleep(0.02)",
    )
    options = {"methods": [method], "cluster": cluster.scheduler_address, "workers": workers}
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_tiny_suite, tmp_path / "out", seeds=3, **options)
        try:
            wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 2)
            cluster.sync(next(iter(cluster.workers.values())).close)
            # The other worker is still blocked, so only a new one can start a job.
            wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 3)
        finally:
            block_file.unlink()
    assert future.result().ran == 3


def test_a_worker_kills_a_job_that_makes_no_progress(cluster, tmp_path):
    cluster.scale(1)
    method = write_plugin(tmp_path / "hung.py", "hung", train="while True: pass")
    options = {"methods": [method], "cluster": cluster.scheduler_address}
    assert run_tiny_suite(tmp_path / "out", seeds=1, timeout=1, **options).failed
    assert "--timeout" in str(read_manifest_json(tmp_path / "out")["jobs"])
