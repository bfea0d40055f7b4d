"""The verdict: skill, in doubt or no skill, at a bar that allows for everything that was tried."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import polars as pl

from outsample import stats
from outsample.evaluation._evidence import Check, Evidence
from outsample.models import Model

DOUBTS = ("leak", "survivors", "unadjusted prices", "missing delistings", "own close", "few outcomes", "other factors")
MARGIN = 1.5
"""A result goes only if its alpha falls by this many standard errors of the fall, so that few true ones do."""
_POWER = 0.8
_ABSENT_T = 1.645
_LEVEL_OF_A_FALL = 0.05


@dataclass(frozen=True)
class Verdict:
    """What may be said of one book over one window."""

    verdict: Literal["skill", "in doubt", "no skill"]
    skill_detected: bool
    doubts: list[str]
    """What may explain a result that passed the test, by name. Empty if it did not pass."""
    bar: float
    """The t that was needed; NaN if the window is too short to test."""
    p_value: float
    """The chance that the best of everything tried does as well without skill."""
    detectable_alpha: float
    """The smallest true alpha that would have passed four times in five."""
    absent_from_second_half: bool
    likely_leak: bool
    level: float
    trials: int
    effective_trials: float
    """How many independent tries the bar allows for."""


def judge(
    evidence: Evidence, flaws: Collection[str], settings: Model, trials: int, tries: float, sides: int = 1
) -> Verdict:
    """Test at the bar for `tries` independent ones, which the ledger's `trials` amount to.

    `flaws` names the doubts that the data alone raise. With `sides` = 2 the book may be traded in
    reverse, as one signal's can.
    """
    if sides == 2:
        evidence = evidence.as_it_earned()
    bar = p_value = math.nan
    if evidence.degrees > 0:
        bar = stats.critical_t(settings.skill_level / sides, evidence.degrees, tries)
        p_value = stats.p_value(evidence.t, evidence.degrees, tries, sides)
    leak = _too_good(evidence, settings)
    raised = {*flaws, *(check.name for check in evidence.checks if goes(check, evidence, bar))}
    if leak:
        raised.add("leak")
    passes = evidence.t > bar
    half = evidence.second_half
    doubts = [name for name in DOUBTS if passes and name in raised]
    return Verdict(
        verdict="in doubt" if doubts else "skill" if passes else "no skill",
        skill_detected=passes and not doubts,
        doubts=doubts,
        bar=bar,
        p_value=p_value,
        detectable_alpha=detectable(evidence.error, bar),
        absent_from_second_half=passes and half.t < _ABSENT_T and half.fall > MARGIN,
        likely_leak=leak,
        level=settings.skill_level,
        trials=trials,
        effective_trials=tries,
    )


def detectable(error: float, bar: float) -> float:
    """The smallest true value that passes a t of `bar` four times in five."""
    return error * (bar + NormalDist().inv_cdf(_POWER))


def goes(check: Check, evidence: Evidence, bar: float) -> bool:
    """Whether the t falls under the bar, and the alpha by more than chance would take from a true one.

    No check is exact, so a flaw that explains four fifths of a result is taken to explain the rest.
    """
    return check.t < max(bar, evidence.t / 5) and check.fall > MARGIN


def is_below(change: stats.Estimate) -> bool:
    """Whether a holdout's `change` from development is a fall beyond chance, one-sided at 5%."""
    return change.t < -stats.critical_t(_LEVEL_OF_A_FALL, change.degrees)


def _too_good(evidence: Evidence, settings: Model) -> bool:
    sure = evidence.t > settings.leak_t or evidence.ic_t > settings.leak_t
    return sure and (evidence.ic > settings.leak_ic or evidence.sharpe > (settings.leak_sharpe or math.inf))


def beside_luck(figures: pl.DataFrame, level: float) -> pl.DataFrame:
    """Adds the range, `low` to `high`, that each figure's `tries` stay in without skill but for a chance of `level`.

    It is centred on the `premium`, if there is one, so a `value` is `beyond` it exactly when its `t` passes the `bar`.
    """
    cases = figures.select("degrees", "tries").unique().filter(pl.col("degrees") > 0)
    bars = pl.Series([stats.critical_t(level / 2, *case) for case in cases.iter_rows()], dtype=pl.Float64)
    figures = figures.join(cases.with_columns(bar=bars), ["degrees", "tries"], "left", maintain_order="left")
    centre = pl.col("premium") if "premium" in figures.columns else pl.lit(0.0)
    error = pl.col("error")
    bar = pl.col("bar")
    t = pl.when(error > 0).then((pl.col("value") - centre) / error)
    return figures.drop("tries").with_columns(
        low=centre - bar * error, high=centre + bar * error, t=t, beyond=(t.abs() > bar).fill_null(False)
    )
