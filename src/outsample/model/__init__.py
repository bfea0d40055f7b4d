"""From the panel to forecasts, and what may be said about them."""

from typing import TYPE_CHECKING, Any

from outsample.model._classifier import STEPS, Probabilities, classify
from outsample.model._classifier_scores import (
    ClassifierScores,
    advantage,
    auc_by_cut,
    deciles_of,
    monthly_advantage,
    score_classifier,
    step_of,
)
from outsample.model._costs import BASIS_POINT, SOURCES, TradeCosts, half_spreads, trade_costs
from outsample.model._cuts import Cut, plan_cuts
from outsample.model._evidence import Check, Evidence, examine
from outsample.model._findings import Findings, summarise
from outsample.model._forecasts import Forecasts
from outsample.model._loadings import frozen_loadings
from outsample.model._own import with_own_forecasts
from outsample.model._path import ElasticNetPath, elastic_net_path
from outsample.model._residuals import Residuals, residualize
from outsample.model._scores import HEDGE, Scores, hedge_columns, skill_test_of
from outsample.model._settings import Classifier, Costs, Cuts, Model, Weighting
from outsample.model._signal_months import HORIZONS
from outsample.model._signals import Signals, assess_signals, quotable_months, whole_horizons
from outsample.model._skill import MARGIN, Verdict, beside_luck, detectable, goes, is_below, judge
from outsample.model._slices import Slices
from outsample.model._stresses import largest_outcomes, stressed_changes, without_last_return
from outsample.model._strip import strip_vetoes
from outsample.model._tables import mark_columns
from outsample.model._tear_sheet import TearSheet, tear_sheet
from outsample.model._volatility import Volatility, clustering, estimate_volatility
from outsample.model._walk import Fit, walk_forward

if TYPE_CHECKING:
    from outsample.model._estimator import ResidualElasticNet

__all__ = [
    "BASIS_POINT",
    "HEDGE",
    "HORIZONS",
    "MARGIN",
    "SOURCES",
    "STEPS",
    "Check",
    "Classifier",
    "ClassifierScores",
    "Costs",
    "Cut",
    "Cuts",
    "ElasticNetPath",
    "Evidence",
    "Findings",
    "Fit",
    "Forecasts",
    "Model",
    "Probabilities",
    "ResidualElasticNet",
    "Residuals",
    "Scores",
    "Signals",
    "Slices",
    "TearSheet",
    "TradeCosts",
    "Verdict",
    "Volatility",
    "Weighting",
    "advantage",
    "assess_signals",
    "auc_by_cut",
    "beside_luck",
    "classify",
    "clustering",
    "deciles_of",
    "detectable",
    "elastic_net_path",
    "estimate_volatility",
    "examine",
    "frozen_loadings",
    "goes",
    "half_spreads",
    "hedge_columns",
    "is_below",
    "judge",
    "largest_outcomes",
    "mark_columns",
    "monthly_advantage",
    "plan_cuts",
    "quotable_months",
    "residualize",
    "score_classifier",
    "skill_test_of",
    "step_of",
    "stressed_changes",
    "strip_vetoes",
    "summarise",
    "tear_sheet",
    "trade_costs",
    "walk_forward",
    "whole_horizons",
    "with_own_forecasts",
    "without_last_return",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and no command needs it.
    if name == "ResidualElasticNet":
        from outsample.model._estimator import ResidualElasticNet

        return ResidualElasticNet
    raise AttributeError(name)
