"""From a model's forecasts to its Kelly book: volatility, costs, the classifier, and the tests that open the book."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints
from outsample._core.threads import side_by_side
from outsample.evaluation._classifier_scores import advantage, advantage_by_period
from outsample.evaluation._out_of_sample import OutOfSample
from outsample.evaluation._scores import skill_test_of
from outsample.features import market_betas
from outsample.models import Classifier, classify, strip_vetoes
from outsample.portfolio import Book, KellyBook, Sizes, TrackRecord, hurdle
from outsample.risk import Leftovers, Volatility, estimate_volatility

_STAGE = "Sizing the books"


@dataclass(frozen=True)
class Decisions:
    """Everything that was decided at each formation."""

    sample: OutOfSample
    volatility: Volatility
    advantage: Floats
    """For each formation, the classifier's lead over its cost-only twin."""
    kelly: KellyBook
    sizes: Sizes

    def columns(self, rows: slice | Ints = slice(None)) -> pl.DataFrame:
        """For some forecasts, the columns that are written beside them."""
        values = {
            "probability": self.kelly.probabilities.of["long", "full"],
            "weight": self.sizes.weight,
            "probability_short": self.kelly.probabilities.of["short", "full"],
            "cost": self.kelly.costs.one_way,
            "scale": self.volatility.scale,
            "explosive": self.volatility.explosive,
            "plain_weight": self.sample.plain_weight,
        }
        return pl.DataFrame({name: column[rows] for name, column in values.items()}, nan_to_null=True)

    def garch_ratios(self) -> dict[str, float]:
        """Each name's scale over its long-run level, at the last formation."""
        forecasts = self.sample.forecasts
        last = slice(*forecasts.edges[-2:])
        ratios = self.volatility.scale[last] / self.volatility.long_run[forecasts.asset[last]]
        return dict(zip((forecasts.assets[asset] for asset in forecasts.asset[last]), ratios.tolist(), strict=True))

    def hurdles(self, rows: Ints) -> pl.DataFrame:
        """For some forecasts: the yearly `hurdle` from a plain market `beta`, and the `expected` return beside it."""
        sample = self.sample
        panel = sample.panel
        periods = np.arange(len(sample.schedule))
        formed = sample.forecasts.period[rows]
        # The latest known rate and the factors' means so far, since their file may end early.
        rate = pl.Series(panel.factors.risk_free_at(periods), nan_to_null=True).forward_fill().to_numpy()[formed]
        factors = panel.factors.at(periods)
        means = np.nancumsum(factors, axis=0) / np.maximum((~np.isnan(factors)).cumsum(axis=0), 1)
        premia = np.einsum("ij,ij->i", sample.residuals.loadings[sample.rows[rows]], means[formed])
        beta = market_betas(panel.formations.history, panel.factors)[panel.formations.cell[sample.rows[rows]]]
        per_year = sample.schedule.periods_per_year
        table = {
            "beta": beta,
            "hurdle": hurdle(per_year * rate, beta, self.kelly.settings.equity_premium),
            "expected": per_year * (rate + premia + sample.forecasts.value[rows]),
        }
        return pl.DataFrame(table, nan_to_null=True)


def decide(sample: OutOfSample, classifier: Classifier, book: Book, skill_level: float) -> Decisions:
    data = sample.data
    forecasts = sample.forecasts
    cost_model = sample.engine.costs
    data.progress(_STAGE, 0, 3)
    volatility, _ = side_by_side(lambda: _volatility(sample), lambda: sample.periods)
    cells = sample.panel.formations.cell[sample.rows]
    costs = cost_model.of_trades(cells, volatility)
    data.progress(_STAGE, 1, 3)
    probabilities = classify(data, forecasts, volatility, cost_model.half_spread[cells], costs.one_way, classifier)
    vetoed = np.zeros(len(forecasts), bool)
    if classifier.strip_reader:
        vetoed = strip_vetoes(data, forecasts, volatility, classifier)
    data.progress(_STAGE, 2, 3)
    lead = advantage_by_period(sample, probabilities)
    kelly = KellyBook(
        probabilities=probabilities,
        residual=sample.traded_residual,
        costs=costs,
        dollar_volume=sample.panel.field("dollar_volume", sample.rows),
        vetoed=vetoed,
        track_record=_track_record(sample, lead),
        skill_level=skill_level,
        settings=book,
    )
    sizes = kelly.sizes(forecasts)
    data.progress(_STAGE, 3, 3)
    return Decisions(sample, volatility, lead, kelly, sizes)


def _volatility(sample: OutOfSample) -> Volatility:
    """Of the leftovers from close to close, which are known at the next formation."""
    forecasts = sample.forecasts
    data = sample.data
    rows = data.training_rows(data.folds[0])
    controls = np.vstack([np.ones(len(rows)), data.panel.factors.at(data.panel.period[rows] + 1).T])
    target = data.target[rows]
    unexplained = target - np.linalg.lstsq(controls @ controls.T, controls @ target)[0] @ controls
    return estimate_volatility(
        Leftovers(sample.residual - forecasts.value, forecasts.asset, len(forecasts.assets)),
        forecasts.rows_by_fold,
        first_variance=float(unexplained @ unexplained / len(rows)),
        schedule=sample.schedule,
        own_from_months=sample.engine.costs.settings.garch_months,
    )


def _track_record(sample: OutOfSample, lead: Floats) -> TrackRecord:
    scored = (sample.periods["scored"] > 0).to_numpy()
    before = [sample.fold_of_formation < number for number in range(len(sample.data.folds))]
    return TrackRecord(
        alpha=[skill_test_of(sample.periods.filter(earlier & scored), sample.panel.factors) for earlier in before],
        advantage=[advantage(sample, lead, earlier) for earlier in before],
    )
