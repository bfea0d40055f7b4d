"""Timing, peak memory and simulated inputs, for all benchmarks.

Libraries are imported where they are used, so that a timed first call pays for its own imports.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

_MEASURE = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:])
_, status, usage = os.wait4(child.pid, 0)
print(json.dumps([status, time.perf_counter() - start, usage.ru_maxrss]))
"""


def best_of(call, times=3):
    """The shortest of several timings, and the last result."""
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def in_new_process(*arguments):
    """Seconds, peak GB and standard output of `python ARGUMENTS`. Needs Linux or macOS."""
    # A small process in between, since a child starts with its parent's peak.
    line = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    printed, _, measured = done.stdout.rstrip().rpartition("\n")
    status, seconds, peak = json.loads(measured)
    if status:
        raise RuntimeError(done.stderr)
    return seconds, peak / 1e9 * (1 if sys.platform == "darwin" else 1024), printed


def command(*arguments):
    """Seconds and peak GB of an outsample command."""
    return in_new_process("-m", "outsample", *arguments)[:2]


@contextmanager
def empty_home():
    """No ledger, stored run or cached file from before."""
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, OUTSAMPLE_HOME=home):
        yield Path(home)


def read_and_multiply(folder):
    """The least that any run must do: read a study's signals, and take one XᵀX."""
    import polars as pl

    x = pl.read_parquet(folder / "signals.parquet").drop("date", "asset").to_numpy().astype(float, copy=False)
    return x.T @ x


def run_from_shell(folder):
    with empty_home():
        return command("run", folder / "study.toml", "--out", folder / "out")


def run_from_python(folder):
    import outsample

    with empty_home():
        return outsample.run(folder / "study.toml", folder / "out")


def show(what, result, goal=""):
    print(f"{what:<66}{result:<44}{goal}", flush=True)


def prices_of(names, days, seed=0):
    """A rising market in which no name's past says anything about its future."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(seed)
    own = random.standard_normal((days, names), np.float32) * random.uniform(0.01, 0.03, names)
    returns = random.normal(0.0004, 0.01, (days, 1)) * random.uniform(0.5, 1.5, names) + own
    return pd.DataFrame(
        50 * np.cumprod(1 + returns, axis=0), pd.bdate_range(end="2024-12-31", periods=days, name="date")
    ).add_prefix("S")


def write_panel(
    folder, names=20_000, months=720, lifetime=120, columns=100, dtype="float32", transform="none", suffix="parquet"
):
    """A study of about names × lifetime rows, sorted by asset, with correlated characteristics."""
    import numpy as np
    import polars as pl

    from outsample._core.dates import december, end_dates
    from outsample.synthetic import FACTORS

    random = np.random.default_rng(0)
    life = np.minimum(random.integers(lifetime // 4, 7 * lifetime // 4 + 1, names), months)
    first = (random.integers(-lifetime // 2, months - lifetime // 2, names)).clip(0, months - life)
    asset = np.repeat(np.arange(names), life)
    month = first[asset] + np.arange(len(asset)) - np.repeat(life.cumsum() - life, life)
    dates = end_dates(december(2024) + np.arange(1 - months, 1))
    own = [random.standard_normal(len(asset), np.float32) for _ in range(min(columns, 101))]
    themes = random.standard_normal((12, len(asset)), np.float32)

    def signal(at, rows):
        return (0.8 * themes[at % 12, rows] + 0.6 * own[at % 101][(rows + 7919 * at) % len(asset)]).astype(dtype)

    factors = random.normal(0.004, 0.035, (months, 4))
    betas = random.normal([1, 0.4, 0.1, 0], 0.4, (names, 4))
    expected = np.roll(0.003 * signal(0, every := np.arange(len(asset))) - 0.002 * signal(1, every), 1)
    ret = (betas[asset] * factors[month]).sum(axis=1) + expected + 0.08 * random.standard_t(5, len(asset))
    keys = {"date": dates[month], "asset": asset + 10_000}
    trading = {"price": np.full(len(asset), 30.0), "volume": np.exp(random.normal(14, 1.5, len(asset))).round() + 1}
    pl.DataFrame(keys | {"ret": ret.clip(-0.95, 5)} | trading).write_parquet(folder / "returns.parquet")
    parts = (
        pl.DataFrame(
            {key: values[rows] for key, values in keys.items()} | {f"x{at}": signal(at, rows) for at in range(columns)}
        )
        for rows in np.array_split(every, 1 + len(asset) // 250_000)
    )
    signals = pl.concat(parts, rechunk=False)
    signals.write_csv(folder / "signals.csv", float_precision=4) if suffix == "csv" else signals.write_parquet(
        folder / "signals.parquet"
    )
    rates = {"date": dates, **dict(zip(FACTORS, factors.T, strict=True)), "RF": np.zeros(months)}
    pl.DataFrame(rates).write_csv(folder / "factors.csv")
    (folder / "study.toml").write_text(
        '[returns]\npath = "returns.parquet"\n[factors]\npath = "factors.csv"\n'
        f'[[characteristics]]\npath = "signals.{suffix}"\ntransform = "{transform}"\n'
    )
    return len(asset)
