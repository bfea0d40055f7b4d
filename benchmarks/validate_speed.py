"""Splitters, `evaluate` and lessons: `python benchmarks/validate_speed.py [splits] [evaluation] [lessons]`."""

import numpy as np
import pandas as pd
from harness import best_of, command, main, show
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from outsample import CombinatorialPurged, WalkForward, evaluate
from outsample.lessons import LESSONS


def splits(_):
    from purgedcv import CombinatorialPurgedCV
    from skfolio.model_selection import CombinatorialPurgedCV as Skfolio

    def count(splitter, *arguments, **options):
        return sum(len(train) for train, _ in splitter.split(*arguments, **options))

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
        "purgedcv": lambda: count(
            CombinatorialPurgedCV(10, 3, prediction_times=dates, evaluation_times=dates + pd.Timedelta(days=1)), x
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
    for model in (LinearRegression(), HistGradientBoostingRegressor(early_stopping=False)):

        def by_hand(model=model, predict=True):
            for train, test in cv.split(groups=dates):
                fitted = clone(model).fit(x[train], y[train])
                if predict:
                    fitted.predict(x[train]), fitted.predict(x[test])

        ours, plain, bare = (
            best_of(call)[0]
            for call in (
                lambda model=model: evaluate(model, x, y, cv, groups=dates),
                by_hand,
                lambda by_hand=by_hand: by_hand(predict=False),
            )
        )
        show(
            f"evaluate, {type(model).__name__}",
            f"{ours / plain - 1:+.0%} on fits and predictions, {ours / bare - 1:+.0%} on fits",
            "under 10%",
        )


def lessons(folder):
    seconds = {name: command("learn", name, "--out", folder)[0] for name in LESSONS}
    show(
        f"the slowest lesson ({max(seconds, key=seconds.get)}), from the shell",
        f"{max(seconds.values()):.1f} s",
        "under 10 s",
    )


if __name__ == "__main__":
    main({"splits": splits, "evaluation": evaluation, "lessons": lessons})
