"""The one test on which skill is claimed, and the flag for results too good to be true."""

import math
from dataclasses import dataclass

import polars as pl

from outsample import stats
from outsample.model._scores import Scores
from outsample.model._settings import Model


@dataclass(frozen=True)
class Verdict:
    skill_detected: bool
    likely_leak: bool
    bar: float
    """The `alpha_t` needed after `trials` tries; NaN if the window is too short to test."""
    level: float
    trials: int


def judge(scores: Scores, settings: Model, trials: int) -> Verdict:
    testable = scores.degrees > 0
    bar = stats.critical_t(settings.skill_level, scores.degrees, trials) if testable else math.nan
    sure = scores.alpha_t > settings.leak_t or scores.ic_t > settings.leak_t
    large = scores.ic > settings.leak_ic or scores.sharpe > settings.leak_sharpe
    return Verdict(scores.alpha_t > bar, sure and large, bar, settings.skill_level, trials)


def beside_luck(figures: pl.DataFrame, level: float, tries: int) -> pl.DataFrame:
    """Adds the range, `low` to `high`, that all of `tries` figures without skill stay in but for a chance of `level`.

    It is centred on the `premium`, if there is one, so a `value` is `beyond` it exactly when its `t` passes the `bar`.
    """
    degrees = figures["degrees"].unique().drop_nulls()
    bars = {each: stats.critical_t(level / 2, each, tries) for each in degrees if each > 0}
    bar = (
        pl.col("degrees").replace_strict(bars, default=None, return_dtype=pl.Float64)
        if bars
        else pl.lit(None, pl.Float64)
    )
    centre, error = pl.col("premium") if "premium" in figures.columns else pl.lit(0.0), pl.col("error")
    t = pl.when(error > 0).then((pl.col("value") - centre) / error)
    return figures.with_columns(
        low=centre - bar * error, high=centre + bar * error, t=t, bar=bar, beyond=(t.abs() > bar).fill_null(False)
    )
