"""Splitters, `evaluate` and lessons."""

import cProfile
import pstats
from itertools import islice

import numpy as np
import pandas as pd
from harness import best_of, command, show
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from outsample import CombinatorialPurged, WalkForward, evaluate
from outsample.lessons import LESSONS


def splits(_):
    from purgedcv import CombinatorialPurgedCV
    from skfolio.model_selection import CombinatorialPurgedCV as Skfolio

    def count(splitter, *arguments, first=None, **options):
        return sum(len(train) for train, _ in islice(splitter.split(*arguments, **options), first))

    # One row a date, where the rules are the same.
    ours, theirs = (
        CombinatorialPurged(6, 2, horizon=4, embargo=3).split(groups=np.arange(600)),
        Skfolio(6, 2, purged_size=4, embargo_size=3).split(np.zeros((600, 1))),
    )
    agree = all(np.array_equal(a[0], b[0]) for a, b in zip(ours, theirs, strict=True))
    dates = pd.Series(pd.bdate_range("2000-01-01", periods=720).repeat(3334))
    x = np.zeros((len(dates), 1))
    seconds = best_of(lambda: count(CombinatorialPurged(10, 3, horizon=1), x, groups=dates))[0]
    peers = {
        "skfolio": lambda: count(Skfolio(10, 3, purged_size=3334), x),
        # All 120 splits take it over ten minutes.
        "purgedcv's first split alone": lambda: count(
            CombinatorialPurgedCV(10, 3, prediction_times=dates, evaluation_times=dates + pd.Timedelta(days=1)),
            x,
            first=1,
        ),
    }
    for name, peer in peers.items():
        theirs = best_of(peer, 1)[0]
        show(
            f"CPCV (10, 3) on 2.4M rows, beside {name}",
            f"{seconds:.2f} s against {theirs:.1f} s: {theirs / seconds:.0f}×",
            "10×",
        )
    shuffled = dates.sample(frac=1, random_state=0)
    show(
        "  on shuffled rows",
        f"{best_of(lambda: count(CombinatorialPurged(10, 3, horizon=1), x, groups=shuffled), 1)[0]:.2f} s",
    )
    show("  training rows agree with skfolio's on one row a date", str(agree))


def evaluation(_):
    random = np.random.default_rng(0)
    x, dates = random.normal(size=(200_000, 40)), np.arange(200_000) // 200
    y, cv = 0.1 * x[:, 0] + random.normal(size=len(x)), WalkForward(5, horizon=1)
    for kind in (LinearRegression, HistGradientBoostingRegressor):
        # Timed inside the same call, since two runs of the same fits differ by more than the overhead.
        evaluate(kind(), x, y, cv, groups=dates)
        profile = cProfile.Profile()
        whole = best_of(
            lambda kind=kind, profile=profile: profile.runcall(evaluate, kind(), x, y, cv, groups=dates), 1
        )[0]
        spent = pstats.Stats(profile).stats
        fits, predictions = (
            max(times[3] for (file, _, name), times in spent.items() if name == method and "sklearn" in file)
            for method in ("fit", "predict")
        )
        show(
            f"evaluate, {kind.__name__}",
            f"{whole / (fits + predictions) - 1:+.1%} on fits and predictions, {whole / fits - 1:+.0%} on fits",
            "under 10%",
        )


def lessons(folder):
    seconds = {name: command("learn", name, "--out", folder)[0] for name in LESSONS}
    show(
        f"the slowest lesson ({max(seconds, key=seconds.get)}), from the shell",
        f"{max(seconds.values()):.1f} s",
        "under 10 s",
    )


CASES = {"splits": splits, "evaluation": evaluation, "lessons": lessons}
