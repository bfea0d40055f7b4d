"""The forecasters that `kind` can name."""

from collections.abc import Callable

from outsample._core.errors import InputError, suggest
from outsample.models._forecaster import Forecaster
from outsample.models._settings import Model
from outsample.models.elastic_net.forecaster import ElasticNetForecaster

FORECASTERS: dict[str, Callable[[Model], Forecaster]] = {
    "elastic-net": ElasticNetForecaster,
}


def named_forecaster(settings: Model) -> Forecaster:
    """A new forecaster of the kind that the settings name."""
    if settings.kind not in FORECASTERS:
        raise InputError(f"in 'model': there is no kind '{settings.kind}'. {suggest(settings.kind, FORECASTERS)}")
    return FORECASTERS[settings.kind](settings)
