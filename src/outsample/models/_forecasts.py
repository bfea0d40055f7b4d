"""The out-of-sample forecasts of all cuts, laid end to end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, run_edges, span_of_rows, spans
from outsample.evaluation import hedge_columns, score_months
from outsample.features import Panel
from outsample.market import FactorReturns
from outsample.models.elastic_net.moments import PERCENT
from outsample.models.elastic_net.walk_forward import Fit
from outsample.portfolio import Weighting, Weights, held_forecasts
from outsample.risk import Residuals
from outsample.schedule import Fold


@dataclass(frozen=True)
class Forecasts:
    """In order of formation and then asset. Every row before a cut's has its outcome by then."""

    panel: Panel
    factors: FactorReturns
    cuts: list[Fold]
    cut_edges: Ints
    rows: Ints
    """Each one's row in the panel."""
    month: Ints
    asset: Ints
    forecast: Floats
    residual: Floats
    loadings: Floats
    """By row of the panel."""
    first_variance: float
    """Of the residuals that the first cut trained on: all that is known of risk at first."""
    rules: Weighting
    elastic_net: "Forecasts | None" = None
    """The elastic net's, if these are from a user's own model."""

    @classmethod
    def of(cls, panel: Panel, residuals: Residuals, fits: Sequence[Fit], rules: Weighting) -> "Forecasts":
        assert panel.factors is not None
        rows = np.concatenate([fit.rows for fit in fits])
        return cls(
            panel,
            panel.factors,
            [fit.cut for fit in fits],
            np.cumsum([0, *(len(fit.rows) for fit in fits)]),
            rows,
            panel.month[rows],
            panel.asset[rows],
            np.concatenate([fit.forecast for fit in fits]),
            residuals.residual[rows],
            residuals.loadings,
            fits[0].problem.variance / PERCENT**2,
            rules,
        )

    @cached_property
    def by_cut(self) -> list[slice]:
        return list(spans(self.cut_edges))

    @cached_property
    def month_edges(self) -> Ints:
        return run_edges(self.month)

    @cached_property
    def cut_of_month(self) -> Ints:
        return np.searchsorted(self.cut_edges, self.month_edges[:-1], "right") - 1

    @cached_property
    def weights(self) -> Weights:
        rules, edges = self.rules, self.month_edges
        stake = (
            np.fmax(self.panel.trading("market_cap", self.rows), 0)
            if rules.weighting == "value"
            else np.ones(edges[-1])
        )
        held = held_forecasts(self.forecast, self.month, self.asset, edges, rules)
        return Weights(held, stake, span_of_rows(edges), rules.long_only)

    def with_role(self, role: str) -> Flags:
        return np.repeat([cut.role == role for cut in self.cuts], np.diff(self.cut_edges))

    def scored(self, some: slice | Ints, residual: Floats) -> pl.DataFrame:
        overnight = None if self.panel.overnight is None else self.panel.overnight[self.rows[some]]
        weights = self.weights
        if not isinstance(some, slice):
            weights = Weights(weights.score[some], weights.stake[some], weights.groups[some], weights.long_only)
        outcome = self.panel.outcome[self.rows[some]]
        return score_months(self.month[some], self.forecast[some], weights, residual[some], outcome, overnight)

    @cached_property
    def factor_returns(self) -> Floats:
        """Formations × factors: what they earned in the month after each."""
        return self.factors.at(self.month[self.month_edges[:-1]] + 1)

    def loadings_by_factor(self) -> Iterator[Floats]:
        return (column[self.rows] for column in self.loadings.T)

    @cached_property
    def months(self) -> pl.DataFrame:
        """The scores of each month, with its `role`, the number of its `cut`, and the plain book's hedge returns."""
        exposures = np.column_stack([self.weights.earned(each) for each in self.loadings_by_factor()])
        return self.scored(slice(None), self.residual).with_columns(
            hedge_columns(exposures * self.factor_returns, self.factors),
            turnover=self.weights.turnover(self.month_edges, self.asset),
            role=pl.Series([cut.role for cut in self.cuts]).gather(self.cut_of_month),
            cut=self.cut_of_month,
        )
