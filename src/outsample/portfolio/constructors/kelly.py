"""The half-Kelly book: odds from finished trades, and every rule that sets a size to zero."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, or_zero, ratio, spans
from outsample.models import STEPS, Forecasts, Probabilities, deciles_of, step_of
from outsample.portfolio._costs import TradeCosts
from outsample.portfolio._limits import cut_to_capacity, hold_net, knapsack
from outsample.portfolio._settings import Book
from outsample.portfolio._weights import Weights

RULES = {
    "no odds": "no finished out-of-sample trades give it odds yet",
    "cost is a guess": "its costs are a guess",
    "no skill": "the forecast had not passed the skill test on earlier cuts",
    "no better than costs": "the classifier had not beaten its cost-only twin on earlier cuts",
    "died of delay": "the classifier's earlier trades earned nothing once delay was charged",
    "no edge": "no group of trades had a positive mean after costs",
    "limits": "the limits and vetoes left nothing",
}


@dataclass(frozen=True)
class Sizes:
    weight: Floats
    """By forecast."""
    before_capacity: Floats
    vetoed: Flags
    emptied: list[str | None]
    """For each fold that holds nothing, the rule that emptied it, as a key of `RULES`."""
    advantage_t: Floats
    """For each fold, the classifier's t against its cost-only twin on the folds before."""
    odds: pl.DataFrame
    """The groups of finished trades, with the fold's number as `cut`."""


def hurdle(risk_free: Any, beta: Any, premium: float) -> Any:
    """The yearly return that a name must offer. It is a screen, and sizes nothing."""
    return risk_free + beta * premium


class TrackRecord(NamedTuple):
    """For each fold, the tests of the folds before it."""

    alpha: list[stats.Estimate]
    """Of the plain book."""
    advantage: list[stats.Estimate]
    """Of the classifier over its cost-only twin."""


@dataclass(frozen=True)
class KellyBook:
    """Half Kelly on the odds of earlier folds' trades. Its arrays are by forecast."""

    probabilities: Probabilities
    residual: Floats
    costs: TradeCosts
    dollar_volume: Floats
    vetoed: Flags
    track_record: TrackRecord
    skill_level: float
    settings: Book

    def weights(self, forecasts: Forecasts) -> Weights:
        return Weights.of(forecasts, self.sizes(forecasts).weight)

    def sizes(self, forecasts: Forecasts) -> Sizes:
        """The weights, with the reasons behind them."""
        wanted = np.zeros(len(forecasts))
        edge = np.zeros(len(forecasts))
        finished = np.zeros((5, 2 * STEPS))
        emptied: list[str | None] = []
        odds = []
        for number, rows in enumerate(forecasts.rows_by_fold):
            # No trade goes against the sign of the forecast.
            side = np.sign(forecasts.value[rows])
            of_long = self.probabilities.of["long", "full"][rows]
            of_short = self.probabilities.of["short", "full"][rows]
            probability = np.where(side > 0, of_long, of_short)
            is_trade = (side != 0) & ~np.isnan(probability)
            slot = step_of(or_zero(probability))
            slot = np.where(side < 0, slot + STEPS, slot)
            group, table = _groups(finished, self.settings)
            odds.append(table.with_columns(cut=number))
            emptied.append(self._failed_rule(number, rows, table, finished))
            if emptied[-1] is None:
                size, edge[rows] = _kelly_sizes(probability, table, group[slot], self.settings)
                allowed = is_trade & ~self.costs.guessed[rows] & ((side > 0) | (not self.settings.long_only))
                wanted[rows] = np.where(allowed, side * size, 0.0)
            net = side * self.residual[rows] - self.costs.one_way[rows]
            done = is_trade & ~np.isnan(net)
            finished += _tally(slot[done], net[done])

        chosen = np.zeros(len(forecasts))
        for rows in spans(forecasts.edges):
            if wanted[rows].any():
                chosen[rows] = knapsack(wanted[rows], edge[rows], np.abs(forecasts.value[rows]), self.settings)
        # What an explosive fit adds to the cost of delay can take a trade away, and nothing else.
        vetoed = self.vetoed | ((edge > 0) & (edge <= self.costs.explosive_delay))
        weight = self.within_limits(forecasts, chosen, vetoed, self.settings.capital)
        for number, rows in enumerate(forecasts.rows_by_fold):
            if emptied[number] is None and not weight[rows].any():
                emptied[number] = "limits" if wanted[rows].any() else "no edge"
        return Sizes(
            weight=weight,
            before_capacity=chosen,
            vetoed=vetoed,
            emptied=emptied,
            advantage_t=np.array([test.t for test in self.track_record.advantage]),
            odds=pl.concat(odds),
        )

    def _failed_rule(self, fold: int, rows: slice, odds: pl.DataFrame, finished: Floats) -> str | None:
        """The first of `RULES` that keeps a fold from trading."""
        failed = {
            "no odds": not odds["known"].any(),
            "cost is a guess": self.costs.guessed[rows].all(),
            "no skill": not _passes(self.track_record.alpha[fold], self.skill_level),
            "no better than costs": not _passes(self.track_record.advantage[fold], self.settings.classifier_level),
            "died of delay": not _earned_after_delay(finished),
        }
        return next((rule for rule, fails in failed.items() if fails), None)

    def within_limits(self, forecasts: Forecasts, chosen: Floats, vetoed: Flags, capital: float) -> Floats:
        """Vetoes come after the limits, so that removing one trade never makes room for another."""
        weight = np.zeros(len(chosen))
        held = np.flatnonzero(chosen)
        fitting = cut_to_capacity(chosen[held], self.dollar_volume[held], capital, self.settings.participation)
        net = 1.0 if self.settings.long_only else self.settings.net
        for entries in spans(np.unique(np.searchsorted(held, forecasts.edges))):
            limited = hold_net(fitting[entries], net)
            weight[held[entries]] = hold_net(np.where(vetoed[held[entries]], 0.0, limited), net)
        return weight


def _passes(estimate: stats.Estimate, level: float) -> bool:
    """At one trial and without the doubts, so that no weight depends on the ledger or on later data."""
    return estimate.t > 0 and estimate.t > stats.critical_t(level, estimate.degrees)


def _tally(slot: Ints, net: Floats) -> Floats:
    """Trades, wins, the sums of wins and of losses, and of squares, at each side and step."""
    amounts = np.ones(len(net)), net > 0, np.maximum(net, 0), np.maximum(-net, 0), net**2
    return np.array([np.bincount(slot, amount, 2 * STEPS) for amount in amounts])


def _groups(finished: Floats, settings: Book) -> tuple[Ints, pl.DataFrame]:
    """The group of each side and step, and the odds of the ten long groups and the ten short."""
    group = np.concatenate(
        [10 * side + _nearest_filled(counts) for side, counts in enumerate(finished[0].reshape(2, STEPS))]
    )
    trades, wins, won, lost, squares = (np.bincount(group, tally, 20) for tally in finished)
    table = {
        "side": ["long"] * 10 + ["short"] * 10,
        "decile": np.arange(20) % 10 + 1,
        "trades": trades.astype(np.int64),
        "win_rate": ratio(wins, trades),
        "win": ratio(won, wins),
        "loss": ratio(lost, trades - wins),
        "mean": ratio(won - lost, trades),
        "mean_square": ratio(squares, trades),
        "known": (trades >= settings.min_group_trades) & (won > 0) & (lost > 0),
    }
    return group, pl.DataFrame(table)


def _nearest_filled(counts: Floats) -> Ints:
    """Deciles of the steps, where a step that no trade had yet joins the last one below that did."""
    filled = np.maximum.accumulate(np.where(counts > 0, np.arange(STEPS), (counts > 0).argmax()))
    return deciles_of(counts)[filled]


def _earned_after_delay(finished: Floats) -> bool:
    """Whether the trades above each side's break-even probability made money, all costs paid."""
    total = 0.0
    for trades, wins, won, lost, _ in finished.reshape(5, 2, STEPS).swapaxes(0, 1):
        win = ratio(won.sum(), wins.sum())
        loss = ratio(lost.sum(), (trades - wins).sum())
        total += (won - lost)[np.arange(STEPS) / STEPS > loss / (win + loss)].sum()
    return total > 0


def _kelly_sizes(probability: Floats, odds: pl.DataFrame, group: Ints, settings: Book) -> tuple[Floats, Floats]:
    """Each trade's size before limits, and its net edge."""
    usable = odds.select(
        pl.when(pl.col("known"), pl.col("mean") > 0).then(pl.col("win_rate", "win", "loss", "mean", "mean_square"))
    )
    win_rate, win, loss, mean, mean_square = usable.to_numpy().T[:, group]
    shrunk = probability + settings.shrinkage * (win_rate - probability)
    # Two sizes of outcome understate fat tails, which the mean over the mean square does not.
    size = settings.kelly_fraction * np.minimum(stats.kelly(shrunk, win, loss).weight, mean / mean_square)
    return or_zero(size), or_zero(shrunk * win - (1 - shrunk) * loss)
