"""Formulas on arrays."""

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
    "RankScores",
    "Reselection",
    "SharpeSample",
    "alpha",
    "alphas",
    "auc",
    "centred_ranks",
    "change_in_mean",
    "compare_auc",
    "correlation",
    "critical_t",
    "cvar",
    "deflated_sharpe",
    "drawdowns",
    "effective_tries",
    "fall",
    "garch",
    "garch_spans",
    "kelly",
    "largest_t",
    "level_of_one_trial",
    "max_drawdown",
    "mean_test",
    "newey_west_lag",
    "p_value",
    "pbo",
    "probabilistic_sharpe",
    "quantile_means",
    "quantile_of",
    "rank_scores",
    "sharpe",
    "skill_test",
    "skill_tests",
    "slopes",
    "sortino",
    "split_pbo",
    "standardised",
    "top_weights",
    "tries_behind",
]
