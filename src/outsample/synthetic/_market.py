"""A monthly stock market with listings, delistings, fat tails, clustering and drifting betas."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import Floats
from outsample._core.calendar import december, last_trading_day

FACTORS = ("Mkt-RF", "SMB", "HML", "RMW")
_PREMIA = np.array([0.006, 0.002, 0.003, 0.003])
_FACTOR_RISK = np.array([0.045, 0.03, 0.03, 0.02])
_TYPICAL_BETA = np.array([1.0, 0.4, 0.1, 0.0])
_BETA_SPREAD, _BETA_MEMORY = 0.4, 0.97
_RISK_FREE = 0.002
_DELISTING_RATE = 0.006
# A residual's deviation, once the error in estimated loadings is added to a name's own risk.
_RESIDUAL_RISK = 0.105
_SIGNAL_MEMORY = {"value": 0.97, "revisions": 0.6, "issuance": 0.9, "noise_slow": 0.97, "noise_fast": 0.3}
_SIGNAL_SHARES = {"value": 0.7, "revisions": 0.58, "issuance": -0.42}


@dataclass(frozen=True)
class Market:
    returns: pl.DataFrame
    """`date, asset, ret, price, volume, market_cap`, and `delisting_ret`, which `ret` includes."""
    factors: pl.DataFrame
    """`date`, the four factors and `RF`, in decimals."""
    signals: pl.DataFrame
    """`date, asset` and characteristics, known at that formation."""
    truth: dict[str, float]
    """Each signal's effect on the next month's return, in percent for one standard deviation."""
    ic: float


def simulate_market(
    names: int = 500, years: int = 25, ic: float = 0.03, seed: int = 0, last_year: int = 2024
) -> Market:
    """About `names` listed at a time, where the best possible forecast has an IC near `ic`.

    Three signals are true. Two are noise, and `beta_proxy` knows each name's factor premium, so
    it predicts returns, and residuals whose loadings are stale, without any skill.
    """
    random, months = np.random.default_rng(seed), 12 * years
    factors = np.round(_PREMIA + _FACTOR_RISK * _fat_tailed(random, (months, len(FACTORS))).clip(-5, 5), 4)
    leaves = random.random((months, names)) < _DELISTING_RATE
    listed = np.vstack([np.ones(names, bool), leaves[:-1]])  # A new name takes each empty place.
    asset = np.maximum.accumulate(np.where(listed, listed.cumsum().reshape(listed.shape), 0)) + 10_000

    betas = [typical + _BETA_SPREAD * _drifting(random, listed, _BETA_MEMORY) for typical in _TYPICAL_BETA]
    signals = {name: _drifting(random, listed, memory) for name, memory in _SIGNAL_MEMORY.items()}
    premium = sum((beta - typical) * mean for beta, typical, mean in zip(betas, _TYPICAL_BETA, _PREMIA, strict=True))
    signals["beta_proxy"] = np.asarray(premium) / (_BETA_SPREAD * np.linalg.norm(_PREMIA))
    effects = {name: ic * _RESIDUAL_RISK * _SIGNAL_SHARES.get(name, 0.0) for name in signals}

    # What is known at one close earns in the next month.
    expected = sum(effect * signals[name][:-1] for name, effect in effects.items())
    systematic = sum(beta[:-1] * factor[1:, None] for beta, factor in zip(betas, factors.T, strict=True))
    ret = _own_shocks(random, listed)
    ret[1:] += _RISK_FREE + expected + systematic
    ret = np.where(listed, np.nan, np.round(ret.clip(-0.95), 6))
    failed = random.random(listed.shape) < 0.4
    payoff = np.where(leaves, np.round(np.where(failed, -0.6, 0.4) * random.random(listed.shape), 6), np.nan)
    price, shares = _prices(random, listed, ret)
    turnover = np.exp(random.normal(-2.3, 0.5, listed.shape))

    dates = last_trading_day(december(last_year) + np.arange(1 - months, 1)).astype("datetime64[D]")
    keys = {"date": np.repeat(dates, names), "asset": asset.ravel()}
    columns = {
        "ret": np.where(leaves, (1 + np.nan_to_num(ret)) * (1 + payoff) - 1, ret),
        "price": np.where(leaves, np.nan, price),
        "volume": np.where(leaves, np.nan, 100 * np.ceil(shares * turnover / 100)),
        "market_cap": np.where(leaves, np.nan, price * shares),
        "delisting_ret": payoff,
    }

    def table(values: dict[str, Floats]) -> pl.DataFrame:
        return pl.DataFrame(keys | {name: each.ravel() for name, each in values.items()}, nan_to_null=True)

    return Market(
        table(columns),
        pl.DataFrame({"date": dates, **dict(zip(FACTORS, factors.T, strict=True)), "RF": np.full(months, _RISK_FREE)}),
        table({name: np.round(values, 4) for name, values in signals.items()}),
        {name: 100 * effect + 0.0 for name, effect in effects.items()},
        ic,
    )


def _fat_tailed(random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Student's t with five degrees of freedom, at unit variance."""
    shocks: Floats = random.standard_t(5, shape) * np.sqrt(3 / 5)
    return shocks


def _drifting(random: np.random.Generator, listed: np.ndarray, memory: float) -> Floats:
    """A standard normal AR(1) for each place, which starts afresh with each new name."""
    values = random.standard_normal(listed.shape)
    for month in range(1, len(values)):
        drifted = memory * values[month - 1] + np.sqrt(1 - memory**2) * values[month]
        values[month] = np.where(listed[month], values[month], drifted)
    return values


def _own_shocks(random: np.random.Generator, listed: np.ndarray) -> Floats:
    """GARCH(1,1) around each name's own level. Both tails are bounded, so the mean stays zero."""
    levels = (0.085 * np.exp(0.3 * _drifting(random, listed, 1.0))) ** 2
    shocks, variance = _fat_tailed(random, listed.shape), levels[0]
    for month, level in enumerate(levels):
        variance = np.where(listed[month], level, variance)
        shocks[month] = (shocks[month] * np.sqrt(variance)).clip(-0.7, 0.7)
        variance = 0.08 * level + 0.12 * shocks[month] ** 2 + 0.8 * variance
    return shocks


def _prices(random: np.random.Generator, listed: np.ndarray, ret: Floats) -> tuple[Floats, Floats]:
    """Prices as traded and shares in issue, with splits when a price gets high or low."""
    price = np.exp(random.normal(3.2, 0.6, listed.shape))
    shares = 1000 * np.ceil(np.exp(random.normal(10, 1.2, listed.shape)))
    for month in range(1, len(price)):
        grown = price[month - 1] * (1 + np.nan_to_num(ret[month]))
        split = np.where(grown > 150, 2.0, np.where(grown < 1, 0.1, 1.0))
        price[month] = np.where(listed[month], price[month], grown / split)
        shares[month] = np.where(listed[month], shares[month], 1000 * np.ceil(shares[month - 1] * split / 1000))
    return np.round(price, 4), shares
