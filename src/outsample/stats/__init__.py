"""Formulas on arrays."""

from outsample.stats._inference import Estimate, alpha, critical_t, mean_test, newey_west_lag
from outsample.stats._ranks import centred_ranks, correlation, quantile_means
from outsample.stats._sharpe import sharpe

__all__ = [
    "Estimate",
    "alpha",
    "centred_ranks",
    "correlation",
    "critical_t",
    "mean_test",
    "newey_west_lag",
    "quantile_means",
    "sharpe",
]
