"""Characteristics made from the returns file alone. Their windows are in months on every schedule."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outsample._core.arrays import Flags, Floats, or_zero, ratio
from outsample._core.errors import InputError, suggest
from outsample.features._columns import Columns, PanelContext, finish_columns
from outsample.features._windows import Windows
from outsample.market import FactorReturns, History
from outsample.stats import centred_ranks

_CELLS_IN_CACHE = 1 << 16
_SEASONAL_YEARS = 5


class _Trailing:
    """Statistics of each asset's past, as of each cell of a history."""

    def __init__(self, history: History, factors: FactorReturns) -> None:
        self._history = history
        self._factors = factors
        self._windows = Windows(history)
        self._periods_in = history.schedule.periods_in
        self.fields = history.fields
        # One missing day must not void a year of momentum.
        self._returns = history.fields.get("bridged_ret", history.fields["ret"])

    def _yearly_sums(self, known: Flags, *series: Floats) -> list[Floats]:
        """Over the `known` periods of the last 12 months: their number, then the sum of each series.

        The number is missing unless they cover 10 months.
        """
        year = self._periods_in(12)
        count = self._windows.sum(known.astype(float), year)
        count = np.where(count >= self._periods_in(10), count, np.nan)
        return [count, *(self._windows.sum(np.where(known, values, 0.0), year) for values in series)]

    def compounded(self, months: int, skip_months: int = 0) -> Floats:
        """The return over the last `months`, without the latest `skip_months`."""
        skip = self._periods_in(skip_months)
        length = self._periods_in(months) - skip
        compounded = self._returns if length == 1 else self._windows.product(1 + self._returns, length) - 1
        return self._windows.lag(self._windows.after(compounded, length - 1), skip)

    def seasonality(self) -> Floats:
        last_month = self.compounded(1)
        lags = (self._periods_in(12 * years) - self._periods_in(1) for years in range(1, _SEASONAL_YEARS + 1))
        return np.sum([self._windows.lag(last_month, lag) for lag in lags], axis=0) / _SEASONAL_YEARS

    def volatility(self) -> Floats:
        returns = self._returns
        known = ~np.isnan(returns)
        if "days" in self.fields:
            # A period that was bridged has no days in it.
            moments = [or_zero(self.fields[name]) for name in ("days", "day_sum", "day_squares")]
            if "bridged_ret" not in self.fields:
                known &= ~np.isnan(self.fields["days"])
            periods, days, total, squares = self._yearly_sums(known, *moments)
            count = np.where(np.isnan(periods), np.nan, days)
        else:
            count, total, squares = self._yearly_sums(known, returns, returns**2)
        return np.sqrt(ratio(np.maximum(squares - ratio(total**2, count), 0), count - 1))

    @cached_property
    def market_model(self) -> tuple[Floats, Floats]:
        """Beta and residual volatility from 24 months of excess returns, at least 12."""
        period = self._history.period
        excess = self._returns - self._factors.risk_free_at(period)
        market = self._factors.market_at(period)
        known = ~np.isnan(excess + market)
        x = np.where(known, market, 0.0)
        y = np.where(known, excess, 0.0)
        length = self._periods_in(24)
        count, sum_x, sum_y, sum_xx, sum_xy, sum_yy = (
            self._windows.sum(values, length) for values in (known.astype(float), x, y, x * x, x * y, y * y)
        )
        count = np.where(count >= self._periods_in(12), count, np.nan)
        covariance = sum_xy - sum_x * sum_y / count
        beta = ratio(covariance, sum_xx - sum_x**2 / count)
        unexplained = np.maximum(sum_yy - sum_y**2 / count - beta * covariance, 0)
        return beta, np.sqrt(unexplained / (count - 2))

    def max_return(self) -> Floats:
        best = self.fields.get("best_day", self.fields["ret"])
        largest = self._windows.max(np.where(np.isnan(best), -np.inf, best), self._periods_in(1))
        return np.where(np.isfinite(largest), largest, np.nan)

    def from_high(self) -> Floats:
        year = self._periods_in(12)
        with np.errstate(divide="ignore", invalid="ignore"):
            level = self._windows.sum(np.log1p(or_zero(self._returns)), len(self._history.schedule) + 1)
            # The field `high` is a period's highest level over its close.
            high = np.log(self.fields.get("high", 1.0))
            if "bridged_ret" in self.fields:
                high = or_zero(high)
            distance = np.expm1(level - self._windows.max(level + high, year))
        gaps = self._windows.sum(np.isnan(self._returns).astype(float), year - 1)
        return self._windows.after(np.where(gaps == 0, distance, np.nan), year - 1)

    def amihud(self) -> Floats:
        impact = self.fields["impact"]
        periods, total = self._yearly_sums(~np.isnan(impact), impact)
        return np.log1p(1e9 * total / periods)


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


@dataclass(frozen=True)
class Builtin:
    meaning: str
    make: Callable[[_Trailing], Floats]
    needs: str = "ret"
    """A field of the history, "daily" or "factors"."""
    default: bool = True

    @property
    def requirement(self) -> str:
        return _REQUIREMENTS[self.needs]


BUILTINS = {
    "momentum_12_1": Builtin("return over the 11 months before the last", lambda past: past.compounded(12, 1)),
    "momentum_6_1": Builtin("return over the 5 months before the last", lambda past: past.compounded(6, 1)),
    "reversal_1": Builtin("return over the last month", lambda past: past.compounded(1)),
    "reversal_60_13": Builtin(
        "return over the 48 months before the last 12", lambda past: past.compounded(60, 12), default=False
    ),
    "volatility": Builtin("deviation of the file's own returns over 12 months, at least 10", _Trailing.volatility),
    "beta": Builtin("slope on the market over 24 months, at least 12", lambda past: past.market_model[0], "factors"),
    "residual_volatility": Builtin(
        "deviation of the residuals of that fit", lambda past: past.market_model[1], "factors"
    ),
    "max_return": Builtin("largest daily return of the last month", _Trailing.max_return, "daily"),
    "high_52_week": Builtin("close over its 12-month high, with dividends, minus 1", _Trailing.from_high),
    "seasonality": Builtin(
        "mean return in the coming calendar month over the last 5 years", _Trailing.seasonality, default=False
    ),
    "size": Builtin("log market value", lambda past: _log(past.fields["market_cap"]), "market_cap"),
    "dollar_volume": Builtin(
        "log of 1 + the last month's mean daily dollar volume",
        lambda past: np.log1p(past.fields["dollar_volume"]),
        "dollar_volume",
    ),
    "amihud": Builtin(
        "log of 1 + mean absolute return per $1bn traded, over 12 months, at least 10", _Trailing.amihud, "impact"
    ),
}
_REQUIREMENTS = {
    "ret": "returns",
    "factors": "returns; a default only with a [factors] section",
    "daily": "daily data",
    "market_cap": "a market_cap column",
    "dollar_volume": "volume, with a price or close that is not adjusted for dividends",
    "impact": "volume, with a price or close that is not adjusted for dividends",
}


def builtin_columns(asked: list[str], ranked: bool, context: PanelContext) -> Columns:
    rows = context.rows
    parts = [_Trailing(part, context.factors) for part in rows.history.parts(_CELLS_IN_CACHE)]

    def make(name: str) -> list[tuple[str, Floats]]:
        # Rounding makes equal returns tie, whether they came from prices or from returns.
        values = rows.by_row(np.concatenate([np.round(BUILTINS[name].make(part), 12) for part in parts]))
        return [(name, centred_ranks(values, rows.edges) if ranked else values)]

    return finish_columns(make, _names_of(asked, rows.history, context.factors), context)


def market_betas(history: History, factors: FactorReturns) -> Floats:
    """The built-in `beta` of every cell, unranked."""
    return np.concatenate([_Trailing(part, factors).market_model[0] for part in history.parts(_CELLS_IN_CACHE)])


def _names_of(asked: list[str], history: History, factors: FactorReturns) -> list[str]:
    available = {"factors": True, "daily": history.daily}
    for field in ("ret", "market_cap", "dollar_volume", "impact"):
        available[field] = not np.isnan(history.fields.get(field, np.nan)).all()
    by_default = available | {"factors": not factors.from_universe}
    names = []
    for name in asked:
        if name == "default":
            names += [key for key, builtin in BUILTINS.items() if builtin.default and by_default[builtin.needs]]
        elif name not in BUILTINS:
            raise InputError(f"There is no built-in characteristic '{name}'. {suggest(name, BUILTINS)}")
        elif not available[BUILTINS[name].needs]:
            raise InputError(f"The built-in '{name}' needs {BUILTINS[name].requirement}. Add that, or remove it.")
        else:
            names.append(name)
    return list(dict.fromkeys(names))
