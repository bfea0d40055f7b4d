"""A daily or weekly stock market with known truth."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats
from outsample._core.errors import InputError
from outsample._core.settings import validated
from outsample.io import Factors
from outsample.market import read_factors
from outsample.synthetic._market import Market
from outsample.synthetic._processes import FIRST_ASSET, autoregressive, listings, traded_prices

_MOST_ROWS = 10**8
# Means, deviations and the signals' memory are for a month.
_FACTORS = ("Mkt-RF", "SMB")
_PREMIA = np.array([0.006, 0.002])
_FACTOR_RISK = np.array([0.045, 0.03])
_RISK_FREE = 0.002
_SPECIFIC_RISK = 0.085
_SIGNAL_MEMORY = 0.9
_TURNOVER = 0.1

_FACTOR_AUTOCORRELATION = 0.1  # From one day to the next.
_TYPICAL_BETA = {"SMB": 0.4, "HML": 0.1}
_BETA_SPREAD = 0.4
_LOG_RISK_SPREAD = 0.3
_OVERNIGHT_SHARE = 0.2  # Of a day's variance.

# A third of the exits are failures and the rest takeovers, so that the mean payoff is zero.
_EXITS_A_YEAR = 0.05
_FAILURE_SHARE = 1 / 3
_FAILURE_RETURN = -0.6
_TAKEOVER_RETURN = 0.3


class _DailyFactors(NamedTuple):
    table: pl.DataFrame
    """`date`, the factors and `RF`."""
    names: list[str]
    market: str
    risk: Floats
    """Each factor's deviation in a day."""


def simulate_bars(
    names: int = 500,
    years: int = 10,
    ic: float = 0.03,
    bounce: float = 0.0,
    seed: int = 0,
    days_per_week: int = 5,
    opens: bool = False,
    frequency: Literal["day", "week"] = "day",
    *,
    last_year: int = 2024,
    factors: Any = None,
) -> Market:
    """Simulate a daily or weekly stock market whose truth is known.

    Returns have fat tails, and each asset has constant betas of its own on two autocorrelated factors.
    Each year 5% of the assets are delisted, and new ones take their places. Of the two persistent
    signals, `signal` is true and `noise` is not.

    Parameters
    ----------
    names : int, default 500
        How many assets are listed at a time.
    years : int, default 10
        The length of the history, in calendar years.
    ic : float, default 0.03
        The correlation of `signal` with the next month's true return, net of the factors. At zero, nothing
        predicts true returns.
    bounce : float, default 0
        Each close and each open is too high or too low by this share, independently. It makes a reversal
        that nobody can trade.
    seed : int, default 0
        Fixes every draw. The true prices do not depend on `bounce` or `opens`.
    days_per_week : int, default 5
        The market is open on so many days from Monday on, with no holidays.
    opens : bool, default False
        Whether to add the column `open`, which is on the basis of `close`.
    frequency : {"day", "week"}, default "day"
        The length of a bar. Weekly bars are the same market, seen on each week's last trading day. The factors
        stay daily.
    last_year : int, default 2024
        The year in which the history ends.
    factors : path, frame or dict, optional
        Real daily factors, as `[factors]` takes them: a file, a frame, or that section's keys. The market is then
        open on their dates, whatever `days_per_week` says. By default two are simulated.

    Returns
    -------
    Market
        `returns` has `date`, `asset`, `adj_close`, `close` (as traded, with splits), `volume` and
        `delisting_ret`. That is null but on an asset's last row, and is earned after that row's close.
        `factors` has `date`, the factors and `RF`, and `signals` has `date`, `asset`, `signal` and `noise`
        for each row of `returns`.

    Examples
    --------
    >>> from outsample.synthetic import simulate_bars
    >>> market = simulate_bars(names=20, years=1, opens=True)
    >>> market.returns.columns
    ['date', 'asset', 'adj_close', 'close', 'volume', 'open', 'delisting_ret']
    >>> market.factors.height
    262
    """
    if not (abs(ic) < 1 and 0 <= bounce < 1):
        raise InputError(f"ic is {ic} and bounce is {bounce}. Give an ic between -1 and 1, and a bounce from 0 to 1.")
    if frequency not in ("day", "week"):
        raise InputError(f'frequency cannot be {frequency!r}. Give "day" or "week", or use simulate_market for months.')
    dates = _trading_days(years, last_year, days_per_week)
    real = None if factors is None else _real_factors(factors, last_year - years + 1, last_year)
    if real:
        dates = real.table["date"].to_numpy()
    if not 1 <= names <= _MOST_ROWS / len(dates):
        raise InputError(f"Cannot simulate {names:,} names on {len(dates):,} dates. Give 1 to {_MOST_ROWS:,} rows.")
    months_per_day = 12 * years / len(dates)
    # The opens and the bounce have streams of their own, so that they change nothing else.
    random, for_opens, for_bounce = np.random.default_rng(seed).spawn(3)

    leaves, delisting_returns = _delistings(random, (len(dates), names), years)
    listed, asset = listings(leaves)
    asset_number = asset - FIRST_ASSET
    assets = np.count_nonzero(listed)
    tilts = random.standard_normal((len(real.names if real else _FACTORS), assets))
    risk = (_SPECIFIC_RISK * math.sqrt(months_per_day) * random.lognormal(0, _LOG_RISK_SPREAD, assets))[asset_number]
    daily = real or _simulated_factors(random, dates, months_per_day)
    factor_returns = daily.table.select(daily.names).to_numpy()
    typical = np.array([1.0 if name == daily.market else _TYPICAL_BETA.get(name, 0.0) for name in daily.names])
    betas = (typical[:, None] + _BETA_SPREAD * tilts)[:, asset_number]

    memory = _SIGNAL_MEMORY**months_per_day
    signals = {name: autoregressive(random, listed, memory) for name in ("signal", "noise")}
    monthly_effect = ic / math.sqrt(1 - ic**2) * _residual_risk()
    # The signal fades during the month, so the first day earns more than an equal share.
    effect = monthly_effect * (1 - memory) / (1 - _SIGNAL_MEMORY)

    # Student's t with five degrees of freedom, at unit variance. Both tails are bounded, so the mean stays zero.
    returns = (risk * math.sqrt(3 / 5) * random.standard_t(5, listed.shape)).clip(-0.5, 0.5)
    returns += daily.table["RF"].to_numpy()[:, None] + np.einsum("kts,tk->ts", betas, factor_returns)
    returns[1:] += effect * signals["signal"][:-1]  # What is known at one close earns in the next day.
    returns = returns.clip(-0.95)

    close, shares = traded_prices(random, listed, returns)
    close_error = _bounce(for_bounce, bounce, listed.shape)
    columns = {
        "adj_close": _compounded(close, returns, listed) * close_error,
        "close": close * close_error,
        "volume": np.ceil(shares * _TURNOVER * months_per_day * random.lognormal(0, 0.5, listed.shape)),
    }
    if opens:
        # A Brownian bridge: a second, independent draw leaves the night uncorrelated with the day.
        factor_draws = daily.risk * for_opens.standard_normal(factor_returns.shape)
        draws = risk * for_opens.standard_normal(listed.shape) + np.einsum("kts,tk->ts", betas, factor_draws)
        overnight = (_OVERNIGHT_SHARE * returns + math.sqrt(_OVERNIGHT_SHARE * (1 - _OVERNIGHT_SHARE)) * draws).clip(
            -0.95
        )
        columns["open"] = close * (1 + overnight) / (1 + returns) * _bounce(for_bounce, bounce, listed.shape)

    keys = pl.DataFrame({"date": pl.Series(dates).gather(np.arange(len(dates)).repeat(names)), "asset": asset.ravel()})
    bars = keys.with_columns(
        **{name: values.ravel() for name, values in columns.items()},
        delisting_ret=pl.Series(delisting_returns.ravel(), nan_to_null=True),
    )
    market = Market(
        returns=bars,
        factors=daily.table,
        signals=keys.with_columns(**{name: values.ravel() for name, values in signals.items()}),
        truth={"signal": 100 * monthly_effect, "noise": 0.0},
        ic=ic,
        hedged=daily.names,
    )
    return _weekly(market) if frequency == "week" else market


def _trading_days(years: int, last_year: int, days_per_week: int) -> np.ndarray:
    if days_per_week not in range(1, 8):
        raise InputError(f"days_per_week is {days_per_week}. Give 1 to 7.")
    if not 1 <= years <= 200:
        raise InputError(f"Cannot simulate {years:,} years. Give 1 to 200.")
    days = np.arange(f"{last_year - years + 1}-01-01", f"{last_year + 1}-01-01", dtype="datetime64[D]")
    return days[np.is_busday(days, weekmask=[weekday < days_per_week for weekday in range(7)])]


def _weekly(market: Market) -> Market:
    """Each asset's last row of each week, with the week's first open and its whole volume."""
    week = pl.col("date").dt.truncate("1w").alias("week")
    columns = {name: pl.col(name).last() for name in market.returns.columns if name != "asset"}
    columns["volume"] = pl.col("volume").sum()
    if "open" in columns:
        split_factor = pl.col("close") / pl.col("adj_close")
        columns["open"] = (pl.col("open") / split_factor).first() * split_factor.last()

    def by_week(table: pl.DataFrame, values: dict[str, pl.Expr]) -> pl.DataFrame:
        rows = table.group_by(week, "asset", maintain_order=True).agg(**values)
        # An asset that is delisted in midweek has its last bar on the same date as the others.
        return rows.with_columns(pl.col("date").max().over("week")).select(table.columns)

    signals = {name: pl.col(name).last() for name in market.signals.columns if name != "asset"}
    return replace(market, returns=by_week(market.returns, columns), signals=by_week(market.signals, signals))


def _delistings(random: np.random.Generator, shape: tuple[int, int], years: int) -> tuple[Flags, Floats]:
    """Each delisted asset's last bar, and its delisting return there. The count is fixed, for small markets' sake."""
    bars, names = shape
    count = math.ceil(_EXITS_A_YEAR * names * years)
    cells = random.choice((bars - 1) * names, count, replace=False)
    payoffs = np.full(shape, np.nan)
    payoffs.ravel()[cells] = np.where(random.random(count) < _FAILURE_SHARE, _FAILURE_RETURN, _TAKEOVER_RETURN)
    return ~np.isnan(payoffs), payoffs


def _residual_risk() -> float:
    """The deviation, over all assets, of a month's return net of the factors."""
    specific = _SPECIFIC_RISK**2 * math.exp(2 * _LOG_RISK_SPREAD**2)
    payoff = _FAILURE_SHARE * _FAILURE_RETURN**2 + (1 - _FAILURE_SHARE) * _TAKEOVER_RETURN**2
    return math.sqrt(specific + payoff * _EXITS_A_YEAR / 12)


def _simulated_factors(random: np.random.Generator, dates: np.ndarray, months_per_day: float) -> _DailyFactors:
    never_relisted = np.zeros((len(dates), len(_FACTORS)), bool)
    standard = autoregressive(random, never_relisted, _FACTOR_AUTOCORRELATION)
    risk = _FACTOR_RISK * math.sqrt(months_per_day)
    values = np.round(_PREMIA * months_per_day + risk * standard, 6)
    columns = dict(zip(_FACTORS, values.T, strict=True))
    table = pl.DataFrame({"date": dates, **columns, "RF": round(_RISK_FREE * months_per_day, 8)})
    return _DailyFactors(table, list(_FACTORS), _FACTORS[0], risk)


def _real_factors(source: Any, first_year: int, last_year: int) -> _DailyFactors:
    series, reading = read_factors(validated(Factors, source if isinstance(source, dict) else {"path": source}), Path())
    file = series.tables[0]
    if len(series.tables) > 1 or file.frequency != "day":
        raise InputError(f"{reading.name}: daily bars need daily factors. Give one file of them.")
    table = (
        pl.DataFrame({"date": file.days.astype("datetime64[D]"), "RF": 0.0} | file.series, nan_to_null=True)
        .select("date", *series.names, "RF")
        .filter(pl.col("date").dt.year().is_between(first_year, last_year))
        .drop_nulls()
    )
    if table["date"].dt.month_end().n_unique() < 12 * (last_year - first_year + 1):
        raise InputError(
            f"{reading.name}: the market needs every month from {first_year} to {last_year}, and it lacks some. Ask "
            "for fewer years, or another last year."
        )
    market = series.names[series.in_months(series.first_month, series.last_month).market]
    return _DailyFactors(table, series.names, market, table.select(series.names).to_numpy().std(axis=0))


def _compounded(prices: Floats, returns: Floats, listed: Flags) -> Floats:
    """Each asset's first price, grown by its returns. Unlike a vendor's adjusted price, it knows no later split."""
    levels = prices.copy()
    for bar in range(1, len(levels)):
        levels[bar] = np.where(listed[bar], prices[bar], levels[bar - 1] * (1 + returns[bar]))
    return levels


def _bounce(random: np.random.Generator, size: float, shape: tuple[int, ...]) -> Floats | float:
    """The observed price over the true one."""
    if size == 0:
        return 1.0
    return np.where(random.integers(0, 2, shape, dtype=bool), 1 + size, 1 - size)
