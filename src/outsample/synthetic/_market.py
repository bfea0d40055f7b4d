"""A monthly stock market with listings, delistings, fat tails, clustering and drifting betas."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from outsample._core.arrays import Floats
from outsample._core.dates import december, last_trading_day, span_label, year_of
from outsample._core.errors import InputError, suggest
from outsample._core.settings import validated
from outsample.io import Factors
from outsample.market import FactorReturns, read_factors
from outsample.synthetic._processes import autoregressive, listings, traded_prices

FACTORS = ("Mkt-RF", "SMB", "HML", "RMW")
_PREMIA = np.array([0.006, 0.002, 0.003, 0.003])
_FACTOR_RISK = np.array([0.045, 0.03, 0.03, 0.02])
# Ken French's monthly factors have about this first-order autocorrelation.
_FACTOR_MEMORY = 0.15
_TYPICAL_BETA = {"SMB": 0.4, "HML": 0.1}
_BETA_SPREAD = 0.4
_BETA_MEMORY = 0.97
Betas = Literal["alike", "varied", "drifting"]
_LAST_YEAR = 2024
_MOST_ROWS = 10**8
_RISK_FREE = 0.002
_DELISTING_RATE = 0.006
# A residual's deviation, once the error in estimated loadings is added to a name's own risk.
_RESIDUAL_RISK = 0.105
_SIGNAL_MEMORY = {"value": 0.97, "revisions": 0.6, "issuance": 0.9, "noise_slow": 0.97, "noise_fast": 0.3}
_SIGNAL_SHARES = {"value": 0.7, "revisions": 0.58, "issuance": -0.42}


@dataclass(frozen=True)
class Market:
    """A simulated market: the tables that a study reads, and the truth behind them.

    Attributes
    ----------
    returns : polars.DataFrame
        A row for each `date` and `asset`. The function that made the market lists the other columns.
    factors : polars.DataFrame
        `date`, the factors and `RF`, as decimals.
    signals : polars.DataFrame
        `date`, `asset` and the characteristics that are known at that date's close.
    truth : dict of str to float
        Each signal's effect on the next month's return, in percent for one standard deviation.
    ic : float
        The IC that was asked for.
    hedged : list of str
        The factors that a study of this market should hedge.

    Examples
    --------
    >>> from outsample import Study
    >>> from outsample.synthetic import simulate_market
    >>> market = simulate_market(names=20, years=2)
    >>> study = Study(returns=market.returns, factors=market.factors, characteristics=market.signals)
    >>> market.truth["noise_slow"]
    0.0
    """

    returns: pl.DataFrame
    factors: pl.DataFrame
    signals: pl.DataFrame
    truth: dict[str, float]
    ic: float
    hedged: list[str]


def simulate_market(
    names: int = 500,
    years: int = 25,
    ic: float = 0.03,
    seed: int = 0,
    last_year: int | None = None,
    *,
    factors: Any = None,
    betas: Betas = "drifting",
) -> Market:
    """Simulate a monthly stock market whose truth is known.

    Three signals are true. Two are noise, and `beta_proxy` knows each asset's factor premium, so
    it predicts returns, and residuals whose loadings are stale, without any skill.

    Parameters
    ----------
    names : int, default 500
        How many assets are listed at a time.
    years : int, default 25
        The length of the history.
    ic : float, default 0.03
        About the IC of the best possible forecast. At zero, nothing predicts.
    seed : int, default 0
        Fixes every draw.
    last_year : int, optional
        The year in which the history ends. The default is 2024, or the last whole year of `factors`.
    factors : path, frame or dict, optional
        Real factors, as `[factors]` takes them: a file, a frame, or that section's keys. By default four are
        simulated, with autocorrelation and clustered volatility.
    betas : {"drifting", "varied", "alike"}, default "drifting"
        Whether betas are alike for all assets, vary among them, or also drift over time.

    Returns
    -------
    Market
        `returns` has `date`, `asset`, `ret`, `price`, `volume`, `market_cap` and `delisting_ret`, which `ret`
        includes. `ret` is null in an asset's first month.

    Examples
    --------
    >>> from outsample.synthetic import simulate_market
    >>> simulate_market(names=20, years=2).factors.columns
    ['date', 'Mkt-RF', 'SMB', 'HML', 'RMW', 'RF']
    """
    if betas not in get_args(Betas):
        raise InputError(f"betas cannot be {betas!r}. {suggest(str(betas), get_args(Betas))}")
    if min(names, years) < 1 or 12 * years * names > _MOST_ROWS or years > 200:
        raise InputError(
            f"Cannot simulate {names:,} names for {years:,} years. Give 1 to 200 years, and up to {_MOST_ROWS:,} rows."
        )
    random = np.random.default_rng(seed)
    months = 12 * years
    if factors is None:
        series = _simulated_factors(random, december(last_year or _LAST_YEAR) + 1 - months, months)
    else:
        series = _real_factors(factors, months, last_year)
    premia = _PREMIA if factors is None else series.values.mean(axis=0)
    leaves = random.random((months, names)) < _DELISTING_RATE
    listed, asset = listings(leaves)

    memory = _BETA_MEMORY if betas == "drifting" else 1.0
    tilts = [autoregressive(random, listed, memory) for _ in series.names]
    typical = [1.0 if at == series.market else _TYPICAL_BETA.get(name, 0.0) for at, name in enumerate(series.names)]
    spread = 0.0 if betas == "alike" else _BETA_SPREAD
    signals = {name: autoregressive(random, listed, memory) for name, memory in _SIGNAL_MEMORY.items()}
    signals["beta_proxy"] = np.tensordot(premia, tilts, 1) / np.linalg.norm(premia)
    effects = {name: ic * _RESIDUAL_RISK * _SIGNAL_SHARES.get(name, 0.0) for name in signals}

    # What is known at one close earns in the next month.
    expected = sum(effect * signals[name][:-1] for name, effect in effects.items())
    systematic = sum(
        (beta + spread * tilt[:-1]) * factor[1:, None]
        for beta, tilt, factor in zip(typical, tilts, series.values.T, strict=True)
    )
    ret = _specific_shocks(random, listed)
    ret[1:] += series.risk_free[1:, None] + expected + systematic
    ret = np.where(listed, np.nan, np.round(ret.clip(-0.95), 6))
    failed = random.random(listed.shape) < 0.4
    payoff = np.where(leaves, np.round(np.where(failed, -0.6, 0.4) * random.random(listed.shape), 6), np.nan)
    price, shares = traded_prices(random, listed, ret)
    turnover = np.exp(random.normal(-2.3, 0.5, listed.shape))

    dates = last_trading_day(series.first + np.arange(months)).astype("datetime64[D]")
    keys = {"date": np.repeat(dates, names), "asset": asset.ravel()}
    columns = {
        "ret": np.where(leaves, (1 + np.nan_to_num(ret)) * (1 + payoff) - 1, ret),
        "price": np.where(leaves, np.nan, price),
        "volume": np.where(leaves, np.nan, 100 * np.ceil(shares * turnover / 100)),
        "market_cap": np.where(leaves, np.nan, price * shares),
        "delisting_ret": payoff,
    }

    def table(values: dict[str, Floats]) -> pl.DataFrame:
        return pl.DataFrame(keys | {name: cells.ravel() for name, cells in values.items()}, nan_to_null=True)

    return Market(
        returns=table(columns),
        factors=pl.DataFrame(
            {"date": dates, **dict(zip(series.names, series.values.T, strict=True)), "RF": series.risk_free}
        ),
        signals=table({name: np.round(values, 4) for name, values in signals.items()}),
        truth={name: 100 * effect + 0.0 for name, effect in effects.items()},  # Adding zero turns -0.0 into 0.0.
        ic=ic,
        hedged=series.names,
    )


def _simulated_factors(random: np.random.Generator, first: int, months: int) -> FactorReturns:
    """Each is an AR(1) with GARCH(1,1) shocks."""
    standard, variance = _fat_tailed(random, (months, len(FACTORS))).clip(-5, 5), np.ones(len(FACTORS))
    for month in range(1, months):
        shock = standard[month] * np.sqrt(variance)
        variance = 0.1 + 0.12 * shock**2 + 0.78 * variance
        standard[month] = (_FACTOR_MEMORY * standard[month - 1] + shock * np.sqrt(1 - _FACTOR_MEMORY**2)).clip(-6, 6)
    values = np.round(_PREMIA + _FACTOR_RISK * standard, 4)
    return FactorReturns(list(FACTORS), first, values, np.full(months, _RISK_FREE))


def _real_factors(source: Any, months: int, last_year: int | None) -> FactorReturns:
    series, reading = read_factors(validated(Factors, source if isinstance(source, dict) else {"path": source}), Path())
    last = december(last_year or year_of(series.last_month + 1) - 1)
    first = last + 1 - months
    wanted = replace(series.in_months(first, last), first=first)
    if np.isnan(wanted.values).any():
        raise InputError(
            f"{reading.name}: it covers {span_label(series.first_month, series.last_month)}, and the "
            "market needs every month of "
            f"{span_label(first, last)}. Ask for fewer years, or another last year."
        )
    return wanted


def _fat_tailed(random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Student's t with five degrees of freedom, at unit variance."""
    shocks: Floats = random.standard_t(5, shape) * np.sqrt(3 / 5)
    return shocks


def _specific_shocks(random: np.random.Generator, listed: np.ndarray) -> Floats:
    """GARCH(1,1) around each name's own level. Both tails are bounded, so the mean stays zero."""
    levels = (0.085 * np.exp(0.3 * autoregressive(random, listed, 1.0))) ** 2
    shocks = _fat_tailed(random, listed.shape)
    variance = levels[0]
    for month, level in enumerate(levels):
        variance = np.where(listed[month], level, variance)
        shocks[month] = (shocks[month] * np.sqrt(variance)).clip(-0.7, 0.7)
        variance = 0.08 * level + 0.12 * shocks[month] ** 2 + 0.8 * variance
    return shocks
