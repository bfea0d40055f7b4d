from ._fit_tables import FitTables, fit_tables_of
from ._forecaster import FoldData, Forecaster
from ._forecasts import Forecasts
from ._registry import FORECASTERS, named_forecaster
from ._settings import Classifier, Model
from ._user_estimator import EstimatorForecaster
from .classifier.boosters import SIDES, STEPS, Probabilities, classify, deciles_of, step_of
from .classifier.strip_reader import strip_vetoes
from .elastic_net.estimator import ResidualElasticNet
from .elastic_net.path import elastic_net_path
from .elastic_net.tables import mark_columns, null_band
from .elastic_net.walk_forward import walk_forward

__all__ = [
    "FORECASTERS",
    "SIDES",
    "STEPS",
    "Classifier",
    "EstimatorForecaster",
    "FitTables",
    "FoldData",
    "Forecaster",
    "Forecasts",
    "Model",
    "Probabilities",
    "ResidualElasticNet",
    "classify",
    "deciles_of",
    "elastic_net_path",
    "fit_tables_of",
    "mark_columns",
    "named_forecaster",
    "null_band",
    "step_of",
    "strip_vetoes",
    "walk_forward",
]
