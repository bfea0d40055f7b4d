"""The engine against a ledger of shares and cash, which knows prices and no returns."""

from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from outsample.market import BarReturns, Fills
from outsample.portfolio import CostModel, Costs, Engine, Weights

BARS = 60
ASSETS = 8
BARS_PER_PERIOD = 3
BARS_PER_YEAR = 12


@dataclass
class Exchange:
    """Prices are bars × assets, with NaN for no quote. Rates are periods × assets."""

    close: np.ndarray
    open: np.ndarray
    member: np.ndarray
    spread: np.ndarray
    fee: np.ndarray


def random_exchange(random, with_opens):
    close = 50 * np.exp(random.normal(0, 0.06, (BARS, ASSETS)).cumsum(axis=0))
    for prices in close.T:
        listed, halted, delisted = random.integers([0, 5, 20], [8, 50, 90])
        prices[:listed] = np.nan
        prices[halted : halted + random.choice([0, 2, 7, 25])] = np.nan
        prices[delisted : delisted + 1] *= random.choice([0.0, 0.4, 1.3])
        prices[delisted + 1 :] = np.nan
    gaps = random.normal(0, 0.03, close.shape).astype(np.float32)
    gaps[(random.random(close.shape) < 0.3) | np.isnan(close) | (not with_opens)] = np.nan
    rates = random.uniform(0, 1, (2, BARS // BARS_PER_PERIOD, ASSETS))
    return Exchange(
        close=close,
        open=previous_closes(close) * (1 + gaps.astype(float)),
        member=random.random(close.shape) < 0.9,
        spread=0.01 * rates[0],
        fee=0.2 * rates[1],
    )


def previous_closes(close):
    previous = np.full(close.shape, np.nan)
    for bar in range(1, len(close)):
        previous[bar] = np.where(np.isnan(close[bar - 1]), previous[bar - 1], close[bar - 1])
    return previous


def engine_of(exchange, at_same_close, delay=0):
    """Each asset's bars run only from its first quote to its last, as they do in a run."""
    previous = previous_closes(exchange.close)
    quoted = ~np.isnan(exchange.close)
    alive = (quoted.cumsum(axis=0) > 0) & (quoted[::-1].cumsum(axis=0)[::-1] > 0)
    with np.errstate(invalid="ignore"):
        returns = exchange.close / np.where(np.isnan(previous), exchange.close, previous) - 1
        overnight = (exchange.open / previous - 1).astype(np.float32)
    bars = BarReturns(
        days=np.arange(BARS),
        first=quoted.argmax(axis=0),
        edges=np.append(0, alive.sum(axis=0).cumsum()),
        returns=returns.T[alive.T],
        overnight=None if np.isnan(overnight).all() else overnight.T[alive.T],
        member=exchange.member.T[alive.T],
        open_share=np.zeros(BARS),
    )
    history = SimpleNamespace(
        assets=range(ASSETS),
        first=np.zeros(ASSETS, int),
        edges=np.arange(ASSETS + 1) * len(exchange.spread),
        schedule=SimpleNamespace(days_per_year=252),
    )
    costs = CostModel(history, Costs(delay=delay), exchange.spread.ravel("F"), None, exchange.fee.ravel("F"))
    closing_bars = np.arange(BARS_PER_PERIOD - 1, BARS, BARS_PER_PERIOD)
    return Engine(Fills(bars, closing_bars, BARS_PER_YEAR, at_same_close), costs, closing_bars)


class Ledger:
    def __init__(self, exchange):
        self.exchange = exchange
        self.cash = 1.0
        self.shares = {}
        self.price = {}
        self.unsold_since = {}
        self.events = Counter()

    @property
    def equity(self):
        return self.cash + sum(count * self.price[asset] for asset, count in self.shares.items())

    def mark(self, prices):
        self.price |= {asset: price for asset, price in enumerate(prices) if not np.isnan(price)}

    def pay_borrow(self, period):
        for asset, count in self.shares.items():
            if count < 0:
                self.cash += count * self.price[asset] * self.exchange.fee[period, asset] / BARS_PER_YEAR

    def trade(self, targets, quote_bar, period):
        equity = self.equity
        wanted = {}
        for asset, weight in enumerate(targets):
            if not np.isnan(self.exchange.close[quote_bar, asset]):
                may_hold = self.exchange.member[quote_bar, asset] and self.price[asset] > 0
                wanted[asset] = weight if may_hold else 0.0
                self.unsold_since.pop(asset, None)
                self.events["refused"] += bool(weight and not may_hold)
            elif self.shares.get(asset):
                self.events["halted"] += 1
                if quote_bar - self.unsold_since.setdefault(asset, quote_bar) >= BARS_PER_YEAR:
                    self.cash += self.shares.pop(asset) * self.price[asset]
                    self.events["written off"] += 1
        paid = sum(
            abs(weight * equity - self.shares.get(asset, 0) * self.price[asset]) * self.exchange.spread[period, asset]
            for asset, weight in wanted.items()
        )
        self.cash -= paid
        for asset, weight in wanted.items():
            count = weight * (equity - paid) / self.price[asset] if weight else 0.0
            self.cash -= (count - self.shares.get(asset, 0)) * self.price[asset]
            self.shares[asset] = count

    def returns(self, table, at_same_close):
        earned = np.zeros(BARS)
        for bar, close in enumerate(self.exchange.close):
            period = bar // BARS_PER_PERIOD - 1
            has_order = bar % BARS_PER_PERIOD == 0 and period >= 0 and not np.isnan(table[period]).all()
            before = self.equity
            if has_order and at_same_close:
                self.trade(table[period], bar - 1, period)
            solvent = self.equity > 0
            self.pay_borrow(period)
            if has_order and not at_same_close:
                self.mark(np.where(np.isnan(self.exchange.open[bar]), close, self.exchange.open[bar]))
                if self.equity > 0:
                    self.trade(table[period], bar, period)
                solvent = self.equity > 0
            self.mark(close)
            if not solvent or self.equity <= 0:
                self.events["wiped out"] += 1
                earned[bar] = -1
                break
            earned[bar] = self.equity / before - 1
        return earned


@pytest.mark.parametrize("fill", ["next open", "next close", "same close"])
def test_the_engine_earns_what_a_ledger_of_shares_does(fill):
    events = Counter()
    for seed in range(50):
        random = np.random.default_rng(seed)
        exchange = random_exchange(random, with_opens=fill == "next open")
        table = random.normal(0, random.choice([0.2, 0.2, 0.2, 2, 40]), exchange.spread.shape)
        table[random.random(table.shape) < 0.3] = 0
        table[random.random(len(table)) < 0.1] = 0
        table[random.random(len(table)) < 0.25] = np.nan
        ledger = Ledger(exchange)
        expected = ledger.returns(table, fill == "same close")
        earned = engine_of(exchange, fill == "same close").trade(Weights.from_table(table)).net
        np.testing.assert_allclose(earned, expected, rtol=1e-9, atol=1e-11, err_msg=f"seed {seed}")
        events += ledger.events
    assert min(events[name] for name in ("refused", "halted", "written off", "wiped out")) >= 5


def test_a_fill_at_the_same_close_gives_up_one_day_of_that_bar_only():
    exchange = random_exchange(np.random.default_rng(0), with_opens=False)
    exchange.close[:] = 1.02 ** np.arange(BARS)[:, None]
    exchange.member[:] = True
    exchange.spread[:] = 0
    weights = Weights.from_table(np.full((1, ASSETS), 1 / ASSETS))
    earned = engine_of(exchange, at_same_close=True, delay=None).trade(weights).net
    assert earned[2:6] == pytest.approx([0, 0.02 * 20 / 21, 0.02, 0.02])


def test_no_orders_earn_nothing():
    engine = engine_of(random_exchange(np.random.default_rng(0), with_opens=True), at_same_close=False)
    assert not engine.trade(Weights.from_table(np.full((5, ASSETS), np.nan))).net.any()
