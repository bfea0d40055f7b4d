"""Everything a walk-forward found, as plain tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats
from outsample._core.errors import counted
from outsample.evaluation._evidence import Evidence, examine
from outsample.evaluation._out_of_sample import OutOfSample
from outsample.evaluation._scores import Scores, hedges_of, score_window, skill_test_of
from outsample.evaluation._slices import Slices, slice_sample
from outsample.evaluation._stresses import largest_outcomes
from outsample.features import Panel
from outsample.market import FactorReturns
from outsample.models import FitTables, Model, null_band
from outsample.portfolio import without_market_value

_MANY_EXITS = 20
_OF_A_FOLD = {
    "test_first": "first",
    "test_last": "last",
    "r2_out": "r2",
    "ic": "ic",
    "rank_ic": "rank_ic",
    "decile_spread": "decile_spread",
}


@dataclass(frozen=True)
class Findings:
    """What a model's forecasts were worth before costs. Tables call a fold a `cut`, as the study file does."""

    development: Scores
    without_largest: Scores
    """The same without the ten outcomes that are largest in size."""
    evidence: Evidence
    """On the plain book in the development periods."""
    adjusted: pl.DataFrame
    """For each development period, the `month` that it ends in, and its return less what the skill test's
    controls explain, as `value`."""
    book_loadings: dict[str, float]
    """The slopes of the unhedged plain book's development returns on the factors."""
    holdout: Scores | None
    holdout_evidence: Evidence | None
    holdout_change: stats.Estimate | None
    """The holdout's alpha less that of development."""
    periods_per_year: float
    unit: str
    """What a period is called."""
    fill: str
    """Where orders were filled: "same close", "next open" or "next close"."""
    factor_frequency: str
    selection: dict[str, float]
    """The development folds' live count and keep-rate, and those and the IC without skill."""
    cuts: pl.DataFrame
    periods: pl.DataFrame
    forecasts: pl.DataFrame
    profits: pl.DataFrame
    """Each forecast's `profit` in the plain book, from its fill to the next."""
    coefficients: pl.DataFrame
    """This table and the five after it are empty for any forecaster but the elastic net."""
    columns: pl.DataFrame
    penalties: pl.DataFrame
    path: pl.DataFrame
    loadings: pl.DataFrame
    halves: pl.DataFrame
    """For each fold and pair, a bit for each bucket of its first half."""
    factors: pl.DataFrame
    """The factor returns of each row of `periods`."""
    slices: Slices
    warnings: list[str]

    @property
    def months(self) -> pl.DataFrame:
        """`periods`, under the name that suits a monthly schedule."""
        return self.periods

    @property
    def is_elastic_net(self) -> bool:
        return not self.columns.is_empty()


def summarise(sample: OutOfSample, fits: FitTables, changes: Mapping[str, Floats], settings: Model) -> Findings:
    """`changes` are the `stressed_changes` of the panel."""
    factors = sample.panel.factors
    periods = sample.periods
    quoted = periods.filter(role="development")
    score = partial(score_window, factors=factors, periods_per_year=sample.schedule.periods_per_year)
    evidence, adjusted, trimmed = _evidence(sample, "development", changes)
    by_fold = [score(periods.filter(cut=number)) for number in range(len(sample.data.folds))]
    folds = fits.folds.hstack(
        [pl.Series(name, [getattr(scores, key) for scores in by_fold]) for name, key in _OF_A_FOLD.items()]
    )
    selection = fits.selection
    if not selection:
        folds, selection = _with_null_ics(folds, periods, settings)
    has_holdout = sample.data.folds[-1].role == "holdout"
    slopes = stats.slopes(quoted["unhedged"].to_numpy(), factors.at(quoted["period"].to_numpy()))
    profit = sample.profits()
    return Findings(
        development=score(quoted),
        without_largest=score(trimmed),
        evidence=evidence,
        adjusted=adjusted,
        book_loadings=dict(zip(factors.names, slopes.tolist(), strict=True)),
        holdout=by_fold[-1] if has_holdout else None,
        holdout_evidence=_evidence(sample, "holdout", changes)[0] if has_holdout else None,
        holdout_change=_holdout_change(periods, factors) if has_holdout else None,
        periods_per_year=sample.schedule.periods_per_year,
        unit=sample.schedule.unit,
        fill=sample.engine.fills.name,
        factor_frequency=factors.frequency,
        selection=selection,
        cuts=folds,
        periods=periods,
        forecasts=_forecast_table(sample, folds),
        profits=pl.DataFrame({"profit": profit}),
        coefficients=fits.coefficients,
        columns=fits.columns,
        penalties=fits.penalties,
        path=fits.path,
        loadings=fits.loadings,
        halves=fits.halves,
        factors=pl.DataFrame(factors.at(sample.earned_in), factors.names, orient="row"),
        slices=slice_sample(sample, profit),
        warnings=[
            *fits.warnings,
            *_vanished(sample),
            *_unheld_exits(sample.panel),
            *without_market_value(sample.rules, sample.forecasts),
        ],
    )


def _forecast_table(sample: OutOfSample, folds: pl.DataFrame) -> pl.DataFrame:
    forecasts = sample.forecasts
    failed = folds["failed"].to_numpy()
    values = np.where(failed[forecasts.fold], np.nan, forecasts.value) if failed.any() else forecasts.value
    return sample.panel.keys(sample.rows).with_columns(
        folds["role"].gather(forecasts.fold),
        forecast=pl.Series(values, nan_to_null=True),
        residual=pl.Series(sample.residual, nan_to_null=True),
    )


def _with_null_ics(
    folds: pl.DataFrame, periods: pl.DataFrame, settings: Model
) -> tuple[pl.DataFrame, dict[str, float]]:
    """The range of the IC when each month of these very forecasts gets a random sign."""
    month = periods["month"].to_numpy()
    signs = np.random.default_rng([settings.seed, 1]).choice([-1.0, 1.0], (np.ptp(month) + 1, 1 + settings.sign_flips))
    flipped = signs[month - month.min()] * periods["ic"].to_numpy()[:, None]

    def band(inside: pl.Series) -> dict[str, float]:
        return null_band("ic", flipped[inside.to_numpy()].mean(axis=0))

    by_fold = pl.DataFrame([band(periods["cut"] == number) for number in range(folds.height)])
    return folds.hstack(by_fold), band(periods["role"] == "development")


def _evidence(
    sample: OutOfSample, role: str, changes: Mapping[str, Floats]
) -> tuple[Evidence, pl.DataFrame, pl.DataFrame]:
    """On the plain book in the periods of one role; its adjusted returns; and its scores without the largest
    outcomes."""
    factors = sample.panel.factors
    inside = (sample.periods["role"] == role).to_numpy()
    weight = sample.active_weight()
    largest = largest_outcomes(sample.data.panel.outcome[sample.rows], sample.has_role(role))
    without_largest = np.zeros(len(weight), np.float32)
    without_largest[largest] = -sample.traded_residual[largest]
    by_row = {name: change[sample.rows] for name, change in changes.items()} | {"few outcomes": without_largest}
    by_period = {name: _when_earned(sample, sample.by_formation(weight * change)) for name, change in by_row.items()}

    periods = sample.periods.filter(inside)
    earned_in = periods["period"].to_numpy()
    ((evidence, test),) = examine(
        np.where(periods["scored"] > 0, periods["book"], np.nan)[:, None],
        factors.at(earned_in),
        hedges_of(periods)[:, None],
        {name: change[inside, None] for name, change in by_period.items()},
        factors.others_at(earned_in),
    )
    scores = score_window(periods, factors, sample.schedule.periods_per_year)
    evidence = replace(evidence, ic=scores.traded_ic, ic_t=scores.traded_ic_t, sharpe=scores.sharpe)

    touched = np.unique(sample.forecasts.formation[largest])
    rescored = sample.forecast_scores(touched, largest).with_columns(period=sample.earned_in[touched])
    trimmed = periods.update(rescored, on="period").with_columns(
        pl.col("book", "unhedged") + pl.Series(by_period["few outcomes"][inside])
    )
    return evidence, periods.select("month", value=test.adjusted), trimmed


def _when_earned(sample: OutOfSample, by_formation: Floats) -> Floats:
    """A daily book that is filled at the next close earns in the period after the next."""
    late = sample.engine.fills.share_before_fill[sample.earned_in] > 0.5
    row = np.arange(len(late)) + late
    return np.bincount(row, by_formation, len(late) + 1)[:-1].astype(float)


def _holdout_change(periods: pl.DataFrame, factors: FactorReturns) -> stats.Estimate:
    # A holdout is too short to fit the controls' slopes, so both windows share them.
    both = periods.filter(pl.col("role").is_in(["development", "holdout"]), pl.col("scored") > 0)
    adjusted = skill_test_of(both, factors).adjusted
    later = (both["role"] == "holdout").to_numpy()
    return stats.change_in_mean(adjusted[~later], adjusted[later])


def _vanished(sample: OutOfSample) -> list[str]:
    count = int(np.isnan(sample.residual).sum())
    if not count:
        return []
    return [
        f"{counted(count, 'forecast')} found no return for the next {sample.schedule.unit}, because the name was "
        "halted, vanished or its price broke. They are left out of the IC. A book keeps such a name, earns zero on it "
        "meanwhile, and takes its return if it trades again."
    ]


def _unheld_exits(panel: Panel) -> list[str]:
    """A sentence if most of the names that vanish are out of the book just in time."""
    rows = panel.formations.row_of_cell[panel.formations.history.vanishing]
    incomplete = int((~panel.complete[rows[rows < len(panel.complete)]]).sum())
    if incomplete < max(_MANY_EXITS, 0.8 * len(rows)):
        return []
    return [
        f"Of {counted(len(rows), 'name')} that vanish with no delisting return, {incomplete:,} lack a characteristic "
        "at their last close, so no book holds them as they go. Nobody knew that then. The check on missing "
        "delistings charges their loss to the period before."
    ]
