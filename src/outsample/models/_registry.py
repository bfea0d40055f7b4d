"""The forecasters that `kind` can name."""

from collections.abc import Callable

FORECASTERS: dict[str, Callable[[Model], Forecaster]] = {
    "elastic-net": ElasticNetForecaster,
}


def named_forecaster(settings: Model) -> Forecaster:
    if settings.kind not in FORECASTERS:
        raise InputError(f"in 'model': there is no kind '{settings.kind}'. {suggest(settings.kind, FORECASTERS)}")
    return FORECASTERS[settings.kind](settings)
