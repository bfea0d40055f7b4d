"""A model's forecasts beside what happened, and the plain book that its skill is tested on."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, or_zero, spans
from outsample.evaluation._hedge import AssetLoadings, Benchmark, Hedge
from outsample.evaluation._scores import HEDGE, ScoredRows, hedge_columns, score_formations
from outsample.features import Panel
from outsample.models import FoldData, Forecasts
from outsample.portfolio import BookRules, Engine, PlainBook, Weights, as_shares
from outsample.risk import Residuals
from outsample.schedule import Schedule


@dataclass(frozen=True)
class OutOfSample:
    """Arrays are by forecast, unless they say otherwise."""

    forecasts: Forecasts
    data: FoldData
    """What the forecaster saw. Its outcomes run from fill to fill."""
    panel: Panel
    residuals: Residuals
    """These two run from close to close. They are the very same objects if orders are filled at the close."""
    rules: BookRules
    engine: Engine

    @property
    def rows(self) -> Ints:
        """Each forecast's row in the panel."""
        return self.data.test_rows

    @property
    def schedule(self) -> Schedule:
        return self.panel.schedule

    @cached_property
    def residual(self) -> Floats:
        """From close to close."""
        return self.residuals.residual[self.rows]

    @cached_property
    def traded_residual(self) -> Floats:
        """From fill to fill."""
        return self.residual if self.engine.fills.at_same_close else self.data.residuals.residual[self.rows]

    @cached_property
    def held(self) -> Forecasts:
        """The forecasts that books are formed on, after the study's holding rules."""
        return self.rules.held(self.forecasts)

    @cached_property
    def plain_weight(self) -> Floats:
        return PlainBook(self.rules).by_row(self.held, self.forecasts.formation)

    def active_weight(self, groups: Ints | None = None) -> Floats:
        """The plain book's weights, formed afresh inside any `groups`; if it is long only, less the universe's."""
        weight = self.plain_weight if groups is None else PlainBook(self.rules).by_row(self.held, groups)
        if not self.rules.long_only:
            return weight
        groups = self.forecasts.formation if groups is None else groups
        return weight - np.bincount(groups, weight)[groups] * as_shares(self.rules.stakes(self.forecasts), groups)

    def profits(self) -> Floats:
        """Each forecast's in the plain book, from its fill to the next; if that is long only, beyond the universe's."""
        earned = or_zero(self.traded_residual)
        if self.rules.long_only:
            shares = as_shares(self.rules.stakes(self.forecasts), self.forecasts.formation)
            earned -= self.by_formation(shares * earned)[self.forecasts.formation]
        return self.plain_weight * earned

    def has_role(self, role: str) -> Flags:
        return np.array([fold.role == role for fold in self.data.folds])[self.forecasts.fold]

    @cached_property
    def fold_of_formation(self) -> Ints:
        return self.forecasts.fold[self.forecasts.edges[:-1]].astype(np.int64)

    @cached_property
    def earned_in(self) -> Ints:
        """For each formation, the period after it. A live forecast's lies beyond the data."""
        return self.forecasts.periods + 1

    def by_formation(self, values: Floats) -> Floats:
        """Sums of values by forecast, with NaN as zero."""
        return np.add.reduceat(or_zero(values), self.forecasts.edges[:-1], dtype=float)

    @cached_property
    def hedge(self) -> Hedge:
        panel = self.panel
        periods = np.arange(len(self.schedule))

        def by_period(values: Floats, formed: Ints) -> Floats:
            table = np.zeros((len(periods) + 1, *values.shape[1:]))
            table[formed + 1] = values
            return table[:-1]

        sector_means = self.residuals.sector_means
        benchmark = None
        if self.rules.long_only:
            shares = as_shares(self.rules.stakes(self.forecasts), self.forecasts.formation)
            loadings = [self.by_formation(shares * column[self.rows]) for column in self.residuals.loadings.T]
            benchmark = Benchmark(
                residual=by_period(self.by_formation(shares * self.residual), self.forecasts.periods),
                loadings=by_period(np.column_stack(loadings), self.forecasts.periods),
            )
        return Hedge(
            fills=self.engine.fills,
            closing_bars=self.engine.fills.closing_bars,
            loadings=AssetLoadings(
                rows=panel.formations,
                values=self.residuals.loadings,
                has_outcome=~np.isnan(panel.outcome),
                sector=panel.sectors.code if panel.sectors and panel.sector_neutral else None,
            ),
            factors=panel.factors.at(periods),
            risk_free=panel.factors.risk_free_at(periods),
            sector_returns=None if sector_means is None else by_period(sector_means, panel.formations.periods),
            benchmark=benchmark,
        )

    def book_table(self, weights: Weights) -> pl.DataFrame:
        """What a book with an order at each formation earned in the period after it, which bears that order's cost.

        `ret` is after costs and `gross` before them. Both are hedged, and each has an unhedged twin.
        """
        performance = self.engine.trade(weights)
        returns = self.hedge.returns(performance)
        filled = performance.weights

        def earned(values: Floats) -> Floats:
            return np.append(values, np.full((1, *values.shape[1:]), np.nan), axis=0)[self.earned_in]

        return pl.DataFrame({"date": self.schedule.date(self.earned_in), "period": self.earned_in}).with_columns(
            *hedge_columns(earned(returns.hedge_returns), self.panel.factors),
            role=pl.Series([fold.role for fold in self.data.folds]).gather(self.fold_of_formation),
            ret=earned(returns.hedged_net),
            ret_unhedged=earned(returns.unhedged_net),
            gross=earned(returns.hedged),
            gross_unhedged=earned(returns.unhedged),
            financing=earned(returns.financing),
            traded=earned(returns.traded),
            liquidation=performance.exit_cost.take(performance.fill_bars, mode="clip"),
            long=filled.by_order(np.maximum(filled.weight, 0)),
            short=filled.by_order(np.maximum(-filled.weight, 0)),
            names=filled.by_order(filled.weight != 0),
        )

    @cached_property
    def plain_table(self) -> pl.DataFrame:
        return self.book_table(Weights.of(self.forecasts, self.plain_weight))

    def forecast_scores(self, formations: Ints, left_out: Ints | None = None) -> pl.DataFrame:
        """The ICs and deciles of some formations, by their places; as if the forecasts `left_out` had no outcome."""
        rows = ScoredRows(
            forecast=self.forecasts.value,
            held=self.held.value,
            stake=None if self.rules.market_values is None else self.rules.stakes(self.forecasts),
            residual=_without(self.residual, left_out),
            traded_residual=None if self.engine.fills.at_same_close else _without(self.traded_residual, left_out),
        )
        return score_formations(rows, self.forecasts.edges, formations)

    @cached_property
    def periods(self) -> pl.DataFrame:
        """For the period after each formation: the scores, its `role` and `cut`, and the plain book's returns.

        `book` is that book's hedged return before costs, on which skill is tested. Reading this trades the book.
        """
        book = self.plain_table
        return self.forecast_scores(np.arange(book.height)).hstack(
            book.select(
                "date",
                "period",
                "role",
                pl.selectors.starts_with(HEDGE),
                month=self.schedule.month(self.earned_in),
                cut=self.fold_of_formation,
                book="gross",
                unhedged=pl.col("gross_unhedged") - pl.col("financing"),
                turnover=self._turnover(),
            )
        )

    def _turnover(self) -> Floats:
        """For each formation, the share of the plain book's weights that differ from those of the one before."""
        weight = self.plain_weight
        asset = self.forecasts.asset
        held = np.zeros(len(self.forecasts.assets))
        changes = [np.nan]
        for before, now in pairwise(spans(self.forecasts.edges)):
            held[asset[before]] = weight[before]
            kept = held[asset[now]]
            changes.append(np.abs(weight[now] - kept).sum() + np.abs(weight[before]).sum() - np.abs(kept).sum())
            held[asset[before]] = 0.0
        return np.array(changes) / (2 if self.rules.long_only else 4)


def _without(values: Floats, left_out: Ints | None) -> Floats:
    if left_out is None:
        return values
    trimmed = values.copy()
    trimmed[left_out] = np.nan
    return trimmed
