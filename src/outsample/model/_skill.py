"""The one test on which skill is claimed, and the flag for results too good to be true."""

import math
from dataclasses import dataclass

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
