"""A user's own constructor, checked for look-ahead and for weights that the engine can trust."""

from dataclasses import replace

import numpy as np

from outsample._core.arrays import Ints
from outsample._core.errors import InputError, StrategyError
from outsample.backtesting._users_code import ONE_AT_A_TIME
from outsample.models import Forecasts
from outsample.portfolio import Constructor, Weights

_SHARES_SHOWN = (0.3, 0.6, 0.9)


class CheckedConstructor:
    """The first time, it is also asked with the later forecasts left out."""

    def __init__(self, constructor: Constructor) -> None:
        self._constructor = constructor
        self._name = type(constructor).__name__
        self._searched = False

    def weights(self, forecasts: Forecasts) -> Weights:
        weights = self._ask(forecasts)
        if not self._searched and len(forecasts):
            self._searched = True
            for share in _SHARES_SHOWN:
                self._refuse_lookahead(forecasts, weights, int(share * len(forecasts.periods)))
        return weights

    def _refuse_lookahead(self, forecasts: Forecasts, weights: Weights, last: int) -> None:
        rows = slice(forecasts.edges[last + 1])
        columns = {name: getattr(forecasts, name)[rows] for name in ("period", "asset", "value", "fold")}
        formations = forecasts.periods[last] + 1
        early = self._ask(replace(forecasts, **columns)).until(formations)
        whole = weights.until(formations)
        same_names = np.array_equal(early.asset, whole.asset)
        if not (same_names and np.allclose(early.weight, whole.weight, rtol=1e-9, atol=1e-12)):
            raise InputError(
                f"{self._name} reads the future: its weights up to {forecasts.dates[formations - 1]} change when the "
                "later forecasts are left out. Look for a mean, a deviation or a rank over all dates."
            )

    def _ask(self, forecasts: Forecasts) -> Weights:
        try:
            with ONE_AT_A_TIME:
                # A copy, since the look-ahead search and other variants read the same values.
                weights = self._constructor.weights(replace(forecasts, value=forecasts.value.copy()))
        except InputError:
            raise
        except Exception as error:
            raise StrategyError.of(f"{self._name} failed", error) from error
        if not (isinstance(weights, Weights) and _fits(weights, forecasts)):
            raise InputError(f"{self._name} must return Weights.of(forecasts, values), with a value for each forecast.")
        return weights


def forecast_rows(weights: Weights, forecasts: Forecasts) -> Ints:
    """Each entry's row among the forecasts that it was made from."""
    width = len(forecasts.assets)
    keys = forecasts.period.astype(np.int64) * width + forecasts.asset
    return keys.searchsorted(weights.periods[weights.order].astype(np.int64) * width + weights.asset)


def _fits(weights: Weights, forecasts: Forecasts) -> bool:
    """Whether every entry is one of the forecasts, once and in their order. The engine's loop trusts that."""
    sizes = np.diff(weights.edges)
    if len(sizes) != len(weights.periods) or (sizes < 0).any():
        return False
    if not sizes.sum() == weights.edges[-1] == len(weights.asset) == len(weights.weight):
        return False
    if (np.diff(weights.periods) <= 0).any() or not np.isin(weights.periods, forecasts.periods).all():
        return False
    rows = forecast_rows(weights, forecasts)
    if (np.diff(rows) <= 0).any() or (rows == len(forecasts)).any():
        return False
    same_dates = np.array_equal(forecasts.period[rows], weights.periods[weights.order])
    same_assets = np.array_equal(forecasts.asset[rows], weights.asset)
    return same_dates and same_assets and bool(np.isfinite(weights.weight).all())
