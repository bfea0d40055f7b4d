"""Characteristics made from the returns file alone. Lag 0 is the formation month."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from outsample._core.arrays import Floats, Ints, kernel, ratio
from outsample._core.errors import InputError, suggest
from outsample.features._columns import Columns, PanelContext, finish
from outsample.market import FactorReturns, Formations, History
from outsample.stats import centred_ranks

_BETA_MONTHS = 24
_CELLS_IN_CACHE = 1 << 16


class _Past:
    """Trailing sums for every cell. In their order the months of a window lie side by side."""

    def __init__(self, history: History, factors: FactorReturns | None) -> None:
        self.history, self.factors, self.fields = history, factors, history.fields

    def now(self, field: str) -> Floats:
        return self.fields[field]

    def total(self, values: Floats, lags: range, fewest: int | None = None) -> Floats:
        """The sum over `lags`; missing unless `fewest` of them (by default all) have a value."""
        sums, counts = np.zeros(len(values)), np.empty(np.diff(self.history.edges).max())
        _trailing_sums(values, self.history.edges, lags.start, lags.stop, lags.step, fewest or len(lags), counts, sums)
        return sums

    def mean(self, values: Floats, lags: range, fewest: int) -> Floats:
        return self.total(values, lags, fewest) / self.total(values * 0 + 1, lags, fewest)

    def compounded(self, lags: range) -> Floats:
        with np.errstate(divide="ignore"):
            return np.expm1(self.total(np.log1p(self.fields["ret"]), lags))

    def volatility(self) -> Floats:
        ret = self.fields["ret"]
        parts = ("days", "day_sum", "day_squares")
        moments = [self.fields[key] for key in parts] if self.history.daily else [np.ones(len(ret)), ret, ret**2]
        count, first, second = (self.total(ret * 0 + each, range(12), 10) for each in moments)
        return np.sqrt(np.maximum(second - first**2 / count, 0) / (count - 1))

    @cached_property
    def market_model(self) -> tuple[Floats, Floats]:
        """Beta and residual volatility from 24 months of excess returns, at least 12."""
        assert self.factors is not None
        month = self.history.month
        y = self.fields["ret"] - self.factors.risk_free_at(month)
        x = self.factors.market_at(month) + 0 * y
        n, sx, sy, sxx, sxy, syy = (
            self.total(each, range(_BETA_MONTHS), 12) for each in (0 * x + 1, x, y + 0 * x, x * x, x * y, y * y + 0 * x)
        )
        covariance = sxy - sx * sy / n
        beta = ratio(covariance, sxx - sx**2 / n)
        return beta, np.sqrt(np.maximum(syy - sy**2 / n - beta * covariance, 0) / (n - 2))

    def from_high(self) -> Floats:
        ret = self.fields["ret"]
        distance = np.empty(len(ret))
        _from_high(ret, self.fields.get("high", np.ones(len(ret))), self.history.age, distance)
        return distance


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


@dataclass(frozen=True)
class Builtin:
    meaning: str
    make: Callable[[_Past], Floats]
    needs: str = "ret"
    """A field of the history, or "factors"."""
    default: bool = True

    @property
    def requirement(self) -> str:
        return _NEEDS[self.needs]


BUILTINS = {
    "momentum_12_1": Builtin("return over the 11 months before the last", lambda p: p.compounded(range(1, 12))),
    "momentum_6_1": Builtin("return over the 5 months before the last", lambda p: p.compounded(range(1, 6))),
    "reversal_1": Builtin("return over the last month", lambda p: p.now("ret")),
    "reversal_60_13": Builtin(
        "return over the 48 months before the last 12", lambda p: p.compounded(range(12, 60)), default=False
    ),
    "volatility": Builtin("deviation of daily (else monthly) returns over 12 months, at least 10", _Past.volatility),
    "beta": Builtin("slope on the market over 24 months, at least 12", lambda p: p.market_model[0], "factors"),
    "residual_volatility": Builtin("deviation of the residuals of that fit", lambda p: p.market_model[1], "factors"),
    "max_return": Builtin("largest daily return of the last month", lambda p: p.now("best_day"), "best_day"),
    "high_52_week": Builtin("close over its 12-month high, with dividends, minus 1", _Past.from_high),
    "seasonality": Builtin(
        "mean return in the coming calendar month over the last 5 years",
        lambda p: p.total(p.fields["ret"], range(11, 60, 12)) / 5,
        default=False,
    ),
    "size": Builtin("log market value", lambda p: _log(p.now("market_cap")), "market_cap"),
    "dollar_volume": Builtin(
        "log of 1 + the last month's mean daily dollar volume",
        lambda p: np.log1p(p.now("dollar_volume")),
        "dollar_volume",
    ),
    "amihud": Builtin(
        "log of 1 + mean absolute return per $1bn traded, over 12 months, at least 10",
        lambda p: np.log1p(1e9 * p.mean(p.fields["impact"], range(12), 10)),
        "impact",
    ),
}
_NEEDS = {
    "ret": "returns",
    "factors": "a [factors] section",
    "best_day": "daily data",
    "market_cap": "a market_cap column",
    "dollar_volume": "volume, with a price or close that is not adjusted for dividends",
    "impact": "volume, with a price or close that is not adjusted for dividends",
}


def builtin_columns(asked: list[str], ranked: bool, context: PanelContext) -> Columns:
    rows = context.rows
    parts = [_Past(part, context.factors) for part in rows.history.parts(_CELLS_IN_CACHE)]

    def make(name: str) -> list[tuple[str, Floats]]:
        # Rounding makes equal returns tie, whether they came from prices or from returns.
        values = rows.by_row(np.concatenate([np.round(BUILTINS[name].make(part), 12) for part in parts]))
        return [(name, centred_ranks(values, rows.edges) if ranked else values)]

    return finish(make, _resolve(asked, rows.history, context.factors), context)


def market_betas(rows: Formations, some: Ints, factors: FactorReturns) -> Floats:
    """The built-in `beta`, unranked, for some rows of the panel."""
    history, cells = rows.history, rows.cell[some]
    # Only the two years before each of them, as a history of its own.
    lengths = np.minimum(history.age[cells] + 1, _BETA_MONTHS)
    first, last = history.month[cells] - lengths + 1, history.month[cells]
    own = History.spanning([""] * len(cells), first, last, history.daily, history.last_month, history.days)
    own.fields["ret"] = history.fields["ret"][history.spells(history.asset[cells], first, last)[0]]
    return _Past(own, factors).market_model[0][own.edges[1:] - 1]


def _resolve(asked: list[str], history: History, factors: FactorReturns | None) -> list[str]:
    @cache
    def has(need: str) -> bool:
        return factors is not None if need == "factors" else not np.isnan(history.fields.get(need, np.nan)).all()

    names = []
    for name in asked:
        if name == "default":
            names += [key for key, each in BUILTINS.items() if each.default and has(each.needs)]
        elif name not in BUILTINS:
            raise InputError(f"There is no built-in characteristic '{name}'. {suggest(name, BUILTINS)}")
        elif not has(BUILTINS[name].needs):
            raise InputError(f"The built-in '{name}' needs {BUILTINS[name].requirement}. Add that, or remove it.")
        else:
            names.append(name)
    return list(dict.fromkeys(names))


@kernel
def _trailing_sums(
    values: Floats, edges: Ints, start: int, stop: int, step: int, fewest: int, counts: Floats, sums: Floats
) -> None:
    for asset in range(len(edges) - 1):
        own, total = values[edges[asset] : edges[asset + 1]], sums[edges[asset] : edges[asset + 1]]
        for at in range(len(own)):
            counts[at] = 0.0
        for lag in range(start, min(stop, len(own)), step):
            later, seen = total[lag:], counts[lag:]
            for at in range(len(later)):
                known = own[at] == own[at]
                later[at] += own[at] if known else 0.0
                seen[at] += 1.0 if known else 0.0
        for at in range(len(own)):
            total[at] = total[at] if counts[at] >= fewest else np.nan


@kernel
def _from_high(ret: Floats, high: Floats, age: Ints, distance: Floats) -> None:
    """`high` is each month's highest level over its close."""
    for cell in range(len(ret)):
        level, peak = 1.0 if age[cell] >= 11 else np.nan, 0.0
        for lag in range(min(12, age[cell] + 1)):
            candidate = level * high[cell - lag]
            if np.isnan(candidate):
                peak = np.nan
                break
            peak = max(peak, candidate)
            level /= 1 + ret[cell - lag]
        distance[cell] = 1 / peak - 1
