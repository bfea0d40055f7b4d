"""Against a real scheduler and two workers, in processes of their own on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client
from helpers import assert_same, cli, daily_market, strategy_study, write, write_study
from sklearn.linear_model import Ridge

import outsample
from outsample import InputError, WalkForward, experiment
from outsample._core import dask_backend
from outsample._core.folders import scratch_home
from outsample._core.workers import spread

pytestmark = pytest.mark.xdist_group("cluster")


@contextmanager
def started(folder, workers):
    """Everything binds to loopback. The workers have a home of their own, which must stay empty."""
    file, home = folder / "scheduler.json", folder / "workers-home"
    environment = os.environ | {
        "OUTSAMPLE_HOME": str(home),
        # It drops idle copies on a timer, which would make counts of transfers a matter of luck.
        "DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__START": "False",
        "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0" if workers == 1 else "3",
    }
    common = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    lines = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * workers]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *line, *common], cwd=folder, env=environment, stderr=subprocess.DEVNULL
        )
        for line in lines
    ]
    try:
        with Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, 60)
            yield SimpleNamespace(address=client.scheduler.address, client=client, home=home, processes=processes)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster"), 2) as cluster:
        yield cluster
        assert not cluster.home.exists()


def tasks_done(cluster):
    return sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def both_ways(cluster, command):
    with scratch_home():
        local = command("local")
    before = tasks_done(cluster)
    with scratch_home(), outsample.cluster(cluster.address):
        remote = command("remote")
    assert tasks_done(cluster) > before
    return local, remote


def test_a_grid_and_its_nulls_equal_the_local_ones(pair):
    study = strategy_study(lookback=[63, 126, 252], kelly={"months": 12})
    local, remote = both_ways(pair, lambda out: outsample.backtest(study, out))
    assert remote.summary == local.summary
    assert remote.summary["trials"] == 3


def test_cells_and_placebos_of_a_users_signal_equal_the_local_ones(pair):
    daily_market(30, 12).rename_axis("date").to_parquet("prices.parquet")
    write("mine.py", "def trend(prices):\n    return prices / prices.shift(100)\n")
    write("study.toml", '[returns]\npath = "prices.parquet"\n[strategy]\nkind = "mine.py:trend"\nholdings = 8\n')
    experiment.new("study.toml", "memo.md")
    write("memo.md", Path("memo.md").read_text("utf-8").replace("placebos = 200", "placebos = 20"))
    local, remote = both_ways(pair, lambda out: experiment.pin("memo.md") and experiment.run("memo.md", out))
    assert remote.summary == local.summary


def test_cells_of_the_model_equal_the_local_ones(pair):
    design = "grid.model.penalty = [0.02, 0.1, 0.2]\nbars.ic = 1\ncalibrate = false\n"
    design += 'verdicts = { interaction = "", main_effect = "", neither = "" }'
    write("memo.md", f'```toml\nstudy = "{write_study().as_posix()}"\n{design}\n```\n')
    local, remote = both_ways(pair, lambda out: experiment.pin("memo.md") and experiment.run("memo.md", out))
    assert remote.summary == local.summary
    assert remote.summary["trials"] == 3


def test_users_estimators_equal_the_local_ones_and_show_their_errors(pair):
    code = "from sklearn.tree import ExtraTreeRegressor\n\ndef make():\n    return ExtraTreeRegressor(max_depth={})\n"
    study = write("mine.py", code.format(3)) and write_study(model='estimator = "mine.py:make"')
    local, remote = both_ways(pair, lambda out: outsample.run(study, out))
    assert_same(remote.forecasts, local.forecasts, 1e-12)
    assert json.loads(cli("run", study, "--cluster", pair.address, "--json").stdout)["tag"] == local.tag
    write("mine.py", code.format("1 / 0"))
    failed = cli("run", study, "--cluster", pair.address)
    assert (failed.exit_code, 'mine.py", line 4' in failed.stderr) == (2, True)
    x = np.random.default_rng(0).normal(size=(3000, 4))
    local, remote = both_ways(
        pair,
        lambda _: outsample.evaluate(
            Ridge(), x[:, 1:], x[:, 0], WalkForward(4, horizon=1), groups=np.arange(3000) // 10
        ),
    )
    assert_same(remote.folds, local.folds)


def test_data_travels_once(pair, monkeypatch):
    data, sent, submit = np.random.default_rng(0).normal(size=1_000_000), [], Client.submit

    def counting(client, function, content, *rest, **options):
        sent.append(len(content))
        return submit(client, function, content, *rest, **options)

    monkeypatch.setattr(Client, "submit", counting)
    with outsample.cluster(pair.address):
        for _ in range(2):
            assert list(spread(lambda at: data[at], range(40))) == list(data[:40])
        fetched = pair.client.run(
            lambda dask_worker: sum(each["total"] for each in dask_worker.transfer_incoming_log if each["total"] > 7e6)
        )
    assert data.nbytes < sum(sent) < 1.05 * data.nbytes
    assert sum(fetched.values()) < 1.05 * data.nbytes


def test_a_worker_with_another_outsample_is_refused(pair, monkeypatch):
    monkeypatch.setattr(dask_backend, "build", lambda: "9.9")
    with pytest.raises(InputError, match="Install the same one"), outsample.cluster(pair.address):
        pass


@pytest.mark.slow
def test_a_killed_worker_loses_nothing(tmp_path):
    study = strategy_study(nulls=200, kelly={"months": 12})
    with scratch_home():
        expected = outsample.backtest(study).summary
    with started(tmp_path, 2) as cluster, outsample.cluster(cluster.address):

        def kill_one(stage, done, _):
            if (stage, done) == ("Running nulls", 1):
                cluster.processes[1].kill()

        assert outsample.backtest(study, progress=kill_one).summary == expected
        assert cluster.processes[1].poll() is not None


def test_a_task_that_kills_its_workers_and_a_lost_scheduler_are_errors(tmp_path):
    with started(tmp_path, 1) as cluster, outsample.cluster(cluster.address):
        with pytest.raises(InputError, match="more memory"):
            list(spread(os._exit, [1, 1]))
        waiting = spread(abs, [1, 2])
        cluster.client.close()
        cluster.processes[0].kill()
        with pytest.raises(InputError, match="connection was lost"):
            list(waiting)


def test_an_address_with_no_scheduler_is_a_clear_error():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Ours, and never listening.
        result = cli("run", write_study(), "--cluster", f"127.0.0.1:{ours.getsockname()[1]}")
    assert (result.exit_code, "No Dask scheduler answers" in result.stderr) == (2, True)
    assert outsample.ledger("study.toml").summary["trials"] == 0
