"""Whether the development result holds in each part of the sample, and how much of it a few periods or names made."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, Ints, demeaned, or_zero, ratio
from outsample._core.dates import span_label
from outsample.evaluation._out_of_sample import OutOfSample
from outsample.evaluation._scores import hedge_columns, skill_test_of
from outsample.market import SIZES, FactorReturns

BEST = 5
_SIZE_GROUPS = ["small", "middle", "large"]
_FEWEST_NAMES = 3


@dataclass(frozen=True)
class Slices:
    parts: pl.DataFrame
    """For each `part` of each `cut` of the sample: `names` at a formation, `periods`, `ic`, and the plain book's
    alpha as `value`, with its `error` and `degrees` of freedom."""
    tries: float
    """How many independent tests the parts amount to."""
    concentration: dict[str, float]
    """The plain book's summed return, and what its best five periods and names made of it."""


class _Part(NamedTuple):
    row: dict[str, Any]
    periods: Ints
    adjusted: Floats


def slice_sample(sample: OutOfSample, profit: Floats) -> Slices:
    """`profit` is each forecast's in the plain book."""
    panel = sample.panel
    quoted = sample.periods.filter(role="development")
    parts = [
        _part("half", span_label(half["month"][0], half["month"][-1]), half, panel.factors)
        for half in (quoted[: quoted.height // 2], quoted[quoted.height // 2 :])
        if half.height
    ]
    size_field = panel.formations.history.size_field
    if size_field:
        ranks = stats.centred_ranks(panel.field(size_field, sample.rows), sample.forecasts.edges)
        third = np.nan_to_num((ranks + 0.5) * 3, nan=3).astype(np.int8)
        parts += _inside_groups(sample, SIZES[size_field], _SIZE_GROUPS, third)
    if panel.sectors:
        parts += _inside_groups(sample, "sector", panel.sectors.names, panel.sectors.code[sample.rows])
    parts = [part for part in parts if part.row["periods"]]
    series = np.full((quoted.height, len(parts)), np.nan)
    for column, part in zip(series.T, parts, strict=True):
        column[quoted["period"].to_numpy().searchsorted(part.periods)] = part.adjusted

    by_name = np.bincount(sample.forecasts.asset, profit * sample.has_role("development"))
    return Slices(
        parts=pl.DataFrame([part.row for part in parts]).fill_nan(None),
        tries=stats.effective_tries(series, quoted["month"].to_numpy(), sides=2),
        concentration={
            "total": float(quoted["book"].to_numpy().sum()),
            "best_months": float(np.sort(quoted["book"].to_numpy())[-BEST:].sum()),
            "best_names": float(np.sort(by_name)[-BEST:].sum()),
        },
    )


def _inside_groups(sample: OutOfSample, cut: str, labels: list[str], code: Ints) -> list[_Part]:
    """The book formed afresh inside each group, from fill to fill. A `code` past the labels is in none."""
    factors = sample.data.panel.factors
    shape = (len(sample.earned_in), len(labels) + 1)
    groups = sample.forecasts.formation * shape[1] + code
    residual = sample.traded_residual
    scored = ~np.isnan(residual)

    def summed(values: np.ndarray) -> Floats:
        return np.bincount(groups, values, shape[0] * shape[1]).reshape(shape).astype(float)

    x = or_zero(demeaned(np.where(scored, sample.forecasts.value, np.nan), groups))
    y = or_zero(demeaned(residual, groups))
    ic = or_zero(ratio(summed(x * y), np.sqrt(summed(x * x) * summed(y * y))))
    del x, y
    weight = sample.active_weight(groups)
    count = summed(scored)
    book = summed(weight * or_zero(residual))
    exposures = np.stack([summed(weight * column[sample.rows]) for column in sample.residuals.loadings.T], axis=2)
    parts = []
    for at, label in enumerate(labels):
        hedges = hedge_columns(exposures[:, at] * factors.at(sample.earned_in), factors)
        table = sample.periods.select(
            "period", "month", "role", *hedges, scored=count[:, at], book=book[:, at], ic=ic[:, at]
        )
        parts.append(_part(cut, label, table.filter(pl.col("scored") >= _FEWEST_NAMES, role="development"), factors))
    return parts


def _part(cut: str, label: str, periods: pl.DataFrame, factors: FactorReturns) -> _Part:
    alpha = skill_test_of(periods, factors)
    row = {
        "cut": cut,
        "part": label,
        "names": periods["scored"].mean(),
        "months": periods["month"].n_unique(),
        "periods": periods.height,
        "ic": periods["ic"].mean(),
        "value": alpha.value,
        "error": alpha.error,
        "degrees": alpha.degrees,
    }
    return _Part(row, periods["period"].to_numpy(), alpha.adjusted)
