from ._forecasts import Forecasts
from ._settings import Classifier, Model
from ._user_estimator import with_own_forecasts
from .classifier.boosters import SIDES, STEPS, Probabilities, classify
from .classifier.strip_reader import strip_vetoes
from .elastic_net.estimator import ResidualElasticNet
from .elastic_net.path import elastic_net_path
from .elastic_net.tables import last_quoted, mark_columns
from .elastic_net.walk_forward import Fit, walk_forward

__all__ = [
    "SIDES",
    "STEPS",
    "Classifier",
    "Fit",
    "Forecasts",
    "Model",
    "Probabilities",
    "ResidualElasticNet",
    "classify",
    "elastic_net_path",
    "last_quoted",
    "mark_columns",
    "strip_vetoes",
    "walk_forward",
    "with_own_forecasts",
]
