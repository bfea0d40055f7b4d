"""Every command and public function, from the shell and from Python, at three sizes and in untuned shapes.

Each call runs in a new process. A first call includes the imports; a warm one follows it, on an equally fresh ledger.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

from harness import command, empty_home, in_new_process, prices_of, show, write_panel

SIZES = {"small": 1, "usual": 10, "ten times": 100}
MODEL, STRATEGY = "study.toml", "strategy.toml"
# Its arguments in the shell and in Python, and whether it follows two runs. A tag is filled in for 0 or 1.
COMMANDS = {
    "init": (
        ["returns.parquet", "factors.csv", "signals.parquet", "--out", "new", "--force"],
        {"out": "new", "force": True},
        False,
    ),
    "check": ([MODEL], {}, False),
    "run": ([MODEL], {}, False),
    "signal": ([MODEL, "x0"], {}, True),
    "explain": ([MODEL, "--month", "worst"], {"month": "worst"}, True),
    "reveal": ([MODEL], {}, True),
    "forecast": ([MODEL], {}, True),
    "verify": ([MODEL, 0], {}, True),
    "compare": ([MODEL, 0, 1], {}, True),
    "ledger": ([MODEL], {}, True),
    "backtest": ([STRATEGY], {}, False),
    "experiment run": (["memo.md"], {}, True),
    "score": (["trials.csv"], {}, False),
    "revenue": (["firms.csv"], {}, False),
}
UNSCALED = {"demo": ([], {}, False), "learn": (["u-curve"], {}, False)}
SHAPES = {
    "500 columns on 30,000 rows": {"names": 250, "months": 240, "columns": 500},
    "100,000 names that live a year": {"names": 100_000, "months": 480, "lifetime": 12, "columns": 20},
    "CSV, 600,000 × 50": {"names": 5000, "months": 480, "columns": 50, "suffix": "csv"},
}


def _parts(scale):
    """The functions that work alone, each on an input in proportion to `scale`."""
    import numpy as np
    import pandas as pd

    import outsample as o

    random, rows = np.random.default_rng(0), 20_000 * scale

    def table():
        x = random.standard_normal((rows, 20))
        return x, 0.01 * x[:, 0] + 0.1 * random.standard_normal(rows)

    def on(make, call):
        return lambda: (lambda made: lambda: call(*made))(make())

    def prices():
        return (prices_of(20 * scale, 1260),)

    def series():
        return (random.normal(0.0002, 0.01, rows),)

    def labelled():
        return random.random(rows) < 0.5, random.random(rows), random.random(rows)

    def split(name, *arguments, **options):
        return on(
            lambda: (np.arange(rows) * 240 // rows,),
            lambda dates: sum(1 for _ in getattr(o, name)(*arguments, **options).split(dates, groups=dates)),
        )

    def evaluate(x, y):
        from sklearn.linear_model import Ridge

        return o.evaluate(Ridge(), x, y, o.WalkForward(5, horizon=1), groups=np.arange(rows) * 240 // rows)

    def trend(frame):
        return frame / frame.shift(60)

    def frames():
        return [pd.read_parquet(f"{name}.parquet") for name in ("returns", "signals")]

    one_series = ("max_drawdown", "drawdowns", "cvar", "probabilistic_sharpe", "mean_test", "centred_ranks")
    return {
        "run on pandas frames": on(
            frames,
            lambda returns, signals: o.run(o.Study(returns=returns, factors="factors.csv", characteristics=signals)),
        ),
        "elastic_net_path": on(table, lambda x, y: o.elastic_net_path(x, y)),
        "ResidualElasticNet": on(table, lambda x, y: o.ResidualElasticNet().fit(x, y).predict(x)),
        "evaluate": on(table, evaluate),
        "WalkForward": split("WalkForward", 5, horizon=1),
        "PurgedKFold": split("PurgedKFold", 5, horizon=1),
        "CombinatorialPurged": split("CombinatorialPurged", 6, 2, horizon=1),
        "LeaveOneDateOut": split("LeaveOneDateOut", horizon=1),
        "TrainValidationTest": split("TrainValidationTest", horizon=1),
        "draw_splits": on(
            lambda: (np.arange(rows) * 240 // rows,),
            lambda dates: o.draw_splits(o.PurgedKFold(5, horizon=1), groups=dates),
        ),
        "find_lookahead": on(prices, lambda frame: o.find_lookahead(trend, frame)),
        "assert_no_lookahead": on(prices, lambda frame: o.assert_no_lookahead(trend, frame)),
        "measure_reach": on(prices, lambda frame: o.measure_reach(trend, frame)),
        "tear_sheet": on(prices, lambda frame: o.tear_sheet(trend(frame), frame)),
        "simulate_portfolio": on(
            prices, lambda frame: o.simulate_portfolio(frame * 0 + 1 / frame.shape[1], frame.pct_change(), 0.001)
        ),
        "simulate_market": on(tuple, lambda: o.synthetic.simulate_market(50 * scale)),
        "stats.auc": on(labelled, lambda labels, a, _: o.stats.auc(labels, a).variance),
        "stats.compare_auc": on(labelled, lambda *given: o.stats.compare_auc(*given).z),
        "stats.garch": on(lambda: (random.standard_t(6, (360, 50 * scale)),), lambda given: o.stats.garch(given)),
        "stats.pbo": on(lambda: (random.normal(0, 0.01, (2520, 10 * scale)),), lambda given: o.stats.pbo(given, 16)),
        "stats.deflated_sharpe": on(series, lambda given: o.stats.deflated_sharpe(given, n_trials=100)),
        **{
            f"stats.{name}": on(series, lambda given, name=name: getattr(o.stats, name)(given, 252))
            for name in ("sharpe", "sortino")
        },
        **{f"stats.{name}": on(series, lambda given, name=name: getattr(o.stats, name)(given)) for name in one_series},
    }


def _prepare(folder, scale):
    """Usual is 240,000 rows × 30 columns, 200 names × 12 years of days, 200 series and 500 firms."""
    import numpy as np
    import polars as pl

    import outsample

    write_panel(folder, names=200 * scale, months=360, columns=30)
    prices = prices_of(20 * scale, 3000)
    pl.from_pandas(prices.reset_index()).unpivot(
        index="date", variable_name="asset", value_name="adj_close"
    ).write_parquet(folder / "prices.parquet")
    prices.pct_change().iloc[1:1000].to_csv(folder / "trials.csv", float_format="%.6f")
    (folder / STRATEGY).write_text('[returns]\npath = "prices.parquet"\n[strategy]\nholdings = 10\nkelly = {}\n')
    pl.DataFrame({"asset": np.arange(50 * scale), "date": "2024-12-31", "consensus": 100.0}).write_csv(
        folder / "firms.csv"
    )
    os.environ["OUTSAMPLE_HOME"] = str(folder / "after")
    study = outsample.Study.load(folder)
    tags = [outsample.run(each).tag for each in (study, study.replace(model={"penalty": 0.05}))]
    (folder / "tags.json").write_text(json.dumps(tags))
    outsample.experiment.new(folder / STRATEGY, folder / "memo.md")
    outsample.experiment.pin(folder / "memo.md")


def _reset(home, follows_runs):
    shutil.rmtree("runs", ignore_errors=True)
    if follows_runs:
        shutil.copytree("after", home, dirs_exist_ok=True)


def _shell_arguments(name):
    tags = json.loads(Path("tags.json").read_text())
    return [tags[each] if isinstance(each, int) else each for each in (COMMANDS | UNSCALED)[name][0]]


def _from_python(name, scale):
    """In the new process: prints the seconds of a first call and of a warm one."""
    import outsample

    _, options, follows_runs = (COMMANDS | UNSCALED).get(name, (None, None, False))
    if options is None:
        call = _parts(scale)[name]()
    else:
        given = _shell_arguments(name)
        given = given[: next((at for at, each in enumerate(given) if each.startswith("--")), None)]

        def call():
            return (outsample.experiment.run if " " in name else getattr(outsample, name))(*given, **options)

    seconds = []
    for _ in range(2):
        with empty_home() as home:
            _reset(home, follows_runs)
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


def _time(name, scale):
    """Seconds from the shell, first and warm, and the peak GB of a single call if there is a command, else of both."""
    _, peak, printed = in_new_process(__file__, name, scale)
    shell = None
    if name in COMMANDS | UNSCALED:
        with empty_home() as home:
            _reset(home, (COMMANDS | UNSCALED)[name][2])
            shell, peak = command(*name.split(), *_shell_arguments(name))
    return shell, *json.loads(printed), peak


def _row(label, figures, note=""):
    shell, first, warm, peak = figures
    show(label, f"{'' if shell is None else f'{shell:.2f}':>7}{first:8.2f}{warm:9.3f}{peak:8.2f}", note)


def interfaces(folder):
    show("", "  shell   first     warm      GB", "warm time and peak, over the size before")
    before, start = {}, Path.cwd()
    for size, scale in SIZES.items():
        (own := folder / str(scale)).mkdir()
        os.chdir(own)
        _prepare(own, scale)
        for name in (*COMMANDS, *_parts(scale), *(UNSCALED if scale == 1 else ())):
            figures = _time(name, scale)
            growth = [now / then for now, then in zip(figures[2:], before.get(name, figures)[2:], strict=True)]
            _row(f"{name}, {size}", figures, f"{growth[0]:.1f}×, {growth[1]:.1f}×" * (name in before))
            before[name] = figures
    os.chdir(start)


def shapes(folder):
    start = Path.cwd()
    os.chdir(folder)
    (folder / "tags.json").write_text("[]")
    show("", "  shell   first     warm      GB")
    for label, shape in SHAPES.items():
        write_panel(folder, **shape)
        for name in ("check", "run"):
            _row(f"{name}, {label}", _time(name, 1))
    os.chdir(start)


def first_run(folder):
    """With nothing compiled, as after installing."""
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    cold, warm = (command("demo", "--out", folder / "demo")[0] for _ in range(2))
    del os.environ["NUMBA_CACHE_DIR"]
    show("outsample demo, the first time", f"{cold:.1f} s, and {warm:.1f} s after that", "under 30 s")
    show("outsample --help", f"{min(command('--help')[0] for _ in range(5)):.2f} s", "under 0.3 s")


CASES = {"first_run": first_run, "interfaces": interfaces, "shapes": shapes}

if __name__ == "__main__":
    _from_python(sys.argv[1], int(sys.argv[2]))
