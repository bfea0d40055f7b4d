"""Formulas on arrays."""

from outsample.stats._auc import Auc, AucComparison, auc, compare_auc
from outsample.stats._garch import Garch, garch, garch_spans
from outsample.stats._inference import (
    Estimate,
    alpha,
    alphas,
    critical_t,
    level_of_one_trial,
    mean_test,
    newey_west_lag,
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

__all__ = [
    "Auc",
    "AucComparison",
    "DeflatedSharpe",
    "Estimate",
    "Garch",
    "Kelly",
    "Pbo",
    "RankScores",
    "SharpeSample",
    "alpha",
    "alphas",
    "auc",
    "centred_ranks",
    "compare_auc",
    "correlation",
    "critical_t",
    "cvar",
    "deflated_sharpe",
    "drawdowns",
    "garch",
    "garch_spans",
    "kelly",
    "level_of_one_trial",
    "max_drawdown",
    "mean_test",
    "newey_west_lag",
    "pbo",
    "probabilistic_sharpe",
    "quantile_means",
    "quantile_of",
    "rank_scores",
    "sharpe",
    "sortino",
    "split_pbo",
    "top_weights",
]
