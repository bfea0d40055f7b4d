"""Markets with a flaw that makes skill out of nothing, to see whether a test is fooled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from outsample._core.arrays import Floats
from outsample._core.errors import InputError, suggest
from outsample.synthetic._market import Market, simulate_market

_Random = np.random.Generator
_FAILURE_LOSS = 0.55


@dataclass(frozen=True)
class Flaw:
    description: str
    apply: Callable[[Market, _Random], Market]


def _mispriced(market: Market, observed_over_true: Floats) -> Market:
    """Each close is off by some factor, which is in one month's return and, reversed, in the next."""
    rows = market.returns.with_columns(error=pl.when(pl.col("delisting_ret").is_null()).then(observed_over_true))
    error = pl.col("error").fill_null(1.0)
    noisy = rows.with_columns(
        pl.col("price", "market_cap") * error,
        ret=((1 + pl.col("ret")) * error / error.shift().over("asset") - 1).round(6),
    )
    return replace(market, returns=noisy.drop("error"))


def _bounce(market: Market, random: _Random) -> Market:
    return _mispriced(market, random.choice([0.98, 1.02], market.returns.height))


def _uneven_bounce(market: Market, random: _Random) -> Market:
    spread = 0.02 * np.exp(0.5 * market.signals["noise_slow"].to_numpy().clip(-2, 2))
    return _mispriced(market, 1 + spread * random.choice([-1, 1], market.returns.height))


def _bad_ticks(market: Market, random: _Random) -> Market:
    return _mispriced(market, random.choice([0.5, 1, 2], market.returns.height, p=[0.001, 0.998, 0.001]))


def _stale_prices(market: Market, random: _Random) -> Market:
    rows = market.returns.with_columns(drawn=random.random(market.returns.height) < 0.05)
    # A stale close repeats the one before it, which must itself be fresh.
    stale = pl.col("drawn") & ~pl.col("drawn").shift(fill_value=True).over("asset")
    error = rows.select(pl.when(stale).then(1 / (1 + pl.col("ret"))).otherwise(1.0).fill_null(1.0))
    return _mispriced(market, error.to_numpy()[:, 0])


def _known_before(market: Market, signal: str) -> Floats:
    """A signal as it stood when each row's month began."""
    return market.signals.select(pl.col(signal).shift().over("asset").fill_null(0.0)).to_numpy()[:, 0]


def _returns_plus(market: Market, extra: Floats) -> pl.DataFrame:
    return market.returns.with_columns((pl.col("ret") + extra).clip(-0.99))


def _month_of_row(market: Market) -> np.ndarray:
    return market.returns["date"].rank("dense").to_numpy() - 1


def _missing_delistings(market: Market, random: _Random) -> Market:
    hazard = 0.003 * np.exp(_known_before(market, "noise_slow").clip(-3, 3))
    # Names that may fail pay for that risk while they last, so holding one is a fair game.
    rows = market.returns.with_columns(
        ret=(1 + pl.col("ret")) / (1 - _FAILURE_LOSS * hazard) - 1, fails=random.random(len(hazard)) < hazard
    )
    return replace(market, returns=rows.filter(pl.col("fails").cum_sum().over("asset") == 0).drop("fails"))


def _signals_end_early(market: Market, random: _Random) -> Market:
    failing = _missing_delistings(market, random)
    has_next = failing.returns.filter(pl.col("date").shift(-1).over("asset").is_not_null())
    return replace(failing, signals=market.signals.join(has_next, ["date", "asset"], "semi"))


def _dropped_losers(market: Market, _: _Random) -> Market:
    growth = (1 + pl.col("ret").fill_null(0.0)).cum_prod()
    failed = (growth.min() < 0.3) | (pl.col("delisting_ret") < 0).any()
    return replace(market, returns=market.returns.filter(~failed.over("asset")))


def _only_survivors(market: Market, random: _Random) -> Market:
    rows = _dropped_losers(market, random).returns
    return replace(market, returns=rows.filter(pl.col("date").max().over("asset") == pl.col("date").max()))


def _omitted_factor(market: Market, random: _Random) -> Market:
    momentum = random.normal(0.008, 0.04, market.factors.height).round(4)
    returns = _returns_plus(market, 0.3 * _known_before(market, "noise_slow") * momentum[_month_of_row(market)])
    return replace(market, returns=returns, factors=market.factors.with_columns(Omitted=momentum))


def _industries(market: Market, random: _Random) -> Market:
    count = 10
    industry = market.returns["asset"].to_numpy() % count
    shocks = 0.04 * random.standard_t(5, (market.factors.height, count)) * np.sqrt(3 / 5)
    trait = random.normal(size=count)[industry] + 0.3 * random.normal(size=len(industry))
    returns = _returns_plus(market, shocks[_month_of_row(market), industry])
    return replace(market, returns=returns, signals=market.signals.with_columns(industry_trait=trait))


def _few_outcomes(market: Market, random: _Random) -> Market:
    favoured = np.flatnonzero(
        (_known_before(market, "noise_slow") > 1.5) & market.returns["ret"].is_not_null().to_numpy()
    )
    jumps = np.zeros(market.returns.height)
    jumps[random.choice(favoured, 10, replace=False)] = 8.0
    return replace(market, returns=_returns_plus(market, jumps))


def _unadjusted_prices(market: Market, _: _Random) -> Market:
    # Names split after they have risen, so the fall in their price can be foreseen.
    level = (1 + pl.col("ret").fill_null(0.0)).cum_prod().over("asset")
    rows = market.returns.with_columns(level=level).with_columns(doublings=pl.col("level").log(2).floor().clip(0))
    splits = pl.col("doublings").cum_max().shift(fill_value=0).over("asset")
    return replace(market, returns=rows.select("date", "asset", close=30 * pl.col("level") / 2**splits))


def _leak(market: Market, random: _Random) -> Market:
    ahead = market.returns.select(pl.col("ret").shift(-1).over("asset").fill_null(0.0)).to_numpy()[:, 0]
    return replace(market, signals=market.signals.with_columns(restated=ahead + random.normal(0, 0.3, len(ahead))))


FLAWS = {
    "clean": Flaw("no flaw in the data; only factors that are autocorrelated, and betas", lambda market, _: market),
    "bounce": Flaw("each close is 2% too high or too low", _bounce),
    "uneven-bounce": Flaw("a signal tells whose closes bounce most, which lifts their mean return", _uneven_bounce),
    "stale-prices": Flaw("5% of the closes repeat the one before", _stale_prices),
    "bad-ticks": Flaw("one close in 500 is off by 2×", _bad_ticks),
    "missing-delistings": Flaw("a signal foresees failures, whose loss the file lacks", _missing_delistings),
    "signals-end-early": Flaw("the same, and no name has a signal in its last month", _signals_end_early),
    "dropped-losers": Flaw("names that fail are erased from the file; takeovers stay", _dropped_losers),
    "only-survivors": Flaw("the file holds only the names that last to its end", _only_survivors),
    "omitted-factor": Flaw("a signal tells the loading on a factor that is not hedged", _omitted_factor),
    "industries": Flaw("a signal follows industries, which share shocks that no factor holds", _industries),
    "few-outcomes": Flaw("ten false returns of +800% fall on names that a signal favours", _few_outcomes),
    "unadjusted-prices": Flaw("the file has only a close, which halves at each split", _unadjusted_prices),
    "leak": Flaw("one column holds a little of next month's return", _leak),
}


def flaw_named(name: str) -> Flaw:
    if name not in FLAWS:
        raise InputError(f"There is no hostile market '{name}'. {suggest(name, FLAWS)}")
    return FLAWS[name]


def hostile_market(flaw: str, *, ic: float = 0.0, seed: int = 0, **market: Any) -> Market:
    """Simulate a monthly market whose files have one flaw that can make skill out of nothing.

    Parameters
    ----------
    flaw : str
        One of `FLAWS`, such as "bounce" or "missing-delistings". Each has a `description` there.
    ic : float, default 0
        The true IC. At zero, any skill that a test finds is false.
    seed : int, default 0
        Fixes the market and the flaw.
    **market
        The other arguments of `simulate_market`.

    Returns
    -------
    Market
        The tables with the flaw in them, and the truth without it.

    Examples
    --------
    >>> from outsample.synthetic import hostile_market
    >>> hostile_market("unadjusted-prices", names=20, years=2).returns.columns
    ['date', 'asset', 'close']
    """
    apply = flaw_named(flaw).apply
    return apply(simulate_market(ic=ic, seed=seed, **market), np.random.default_rng([seed, 5]))
