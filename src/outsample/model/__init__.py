"""From the panel to forecasts, and what may be said about them."""

from typing import TYPE_CHECKING, Any

from outsample.model._cuts import Cut, plan_cuts
from outsample.model._findings import Findings, summarise
from outsample.model._path import ElasticNetPath, elastic_net_path
from outsample.model._residuals import Residuals, residualize
from outsample.model._scores import Scores
from outsample.model._settings import Cuts, Model
from outsample.model._skill import Verdict, judge
from outsample.model._walk import Fit, walk_forward

if TYPE_CHECKING:
    from outsample.model._estimator import ResidualElasticNet

__all__ = [
    "Cut",
    "Cuts",
    "ElasticNetPath",
    "Findings",
    "Fit",
    "Model",
    "ResidualElasticNet",
    "Residuals",
    "Scores",
    "Verdict",
    "elastic_net_path",
    "judge",
    "plan_cuts",
    "residualize",
    "summarise",
    "walk_forward",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and no command needs it.
    if name == "ResidualElasticNet":
        from outsample.model._estimator import ResidualElasticNet

        return ResidualElasticNet
    raise AttributeError(name)
