"""Formulas on arrays.

Where a function takes several pandas inputs, their rows are paired by label: each must have every
label of the first. Arrays and lists are paired by position.
"""

# The imports that `__all__` leaves out serve outsample's other packages, and are not public.
# mypy: implicit-reexport
# ruff: noqa: F401

from outsample.stats._auc import Auc, AucComparison, auc, compare_auc
from outsample.stats._garch import Garch, garch, garch_spans
from outsample.stats._inference import (
    Alpha,
    Estimate,
    alpha,
    alphas,
    critical_t,
    level_of_one_trial,
    mean_test,
    newey_west_lag,
    p_value,
    slopes,
)
from outsample.stats._kelly import Kelly, kelly
from outsample.stats._overfitting import (
    DeflatedSharpe,
    Pbo,
    SharpeSample,
    deflated_sharpe,
    pbo,
    probabilistic_sharpe,
    split_pbo,
)
from outsample.stats._ranks import (
    RankScores,
    centred_ranks,
    correlation,
    quantile_means,
    quantile_of,
    rank_scores,
    top_weights,
)
from outsample.stats._sharpe import cvar, drawdowns, max_drawdown, sharpe, sortino
from outsample.stats._sign_flips import (
    Reselection,
    effective_tries,
    largest_t,
    standardised,
    tries_behind,
)
from outsample.stats._skill_test import change_in_mean, fall, skill_test, skill_tests

__all__ = [
    "Alpha",
    "Auc",
    "AucComparison",
    "DeflatedSharpe",
    "Estimate",
    "Garch",
    "Kelly",
    "Pbo",
    "SharpeSample",
    "alpha",
    "auc",
    "centred_ranks",
    "compare_auc",
    "correlation",
    "critical_t",
    "cvar",
    "deflated_sharpe",
    "drawdowns",
    "garch",
    "kelly",
    "max_drawdown",
    "mean_test",
    "newey_west_lag",
    "p_value",
    "pbo",
    "probabilistic_sharpe",
    "quantile_means",
    "sharpe",
    "skill_test",
    "sortino",
    "split_pbo",
]
