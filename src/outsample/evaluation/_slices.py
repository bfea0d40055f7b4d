"""Whether the development result holds in each part of the sample, and how much of it a few months or names made."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Floats, Ints, demeaned, or_zero, ratio
from outsample.evaluation._scores import hedge_columns, skill_test_of
from outsample.market import SIZES
from outsample.models import Forecasts

BEST = 5
_SIZE_GROUPS = ["small", "middle", "large"]
_FEWEST_NAMES = 3


@dataclass(frozen=True)
class Slices:
    parts: pl.DataFrame
    """For each `part` of each `cut` of the sample: `names` a month, `months`, `ic`, and the plain book's alpha as
    `value`, with its `error` and `degrees` of freedom."""
    tries: float
    """How many independent tests the parts amount to."""
    concentration: dict[str, float]
    """The plain book's summed return, and what its best five months and names made of it."""


class _Part(NamedTuple):
    row: dict[str, Any]
    months: Ints
    adjusted: Floats


def slice_sample(forecasts: Forecasts) -> Slices:
    panel, quoted = forecasts.panel, forecasts.months.filter(role="development")
    halves = quoted[: quoted.height // 2], quoted[quoted.height // 2 :]
    parts = [
        _part(forecasts, "half", f"{half['date'][0]:%Y-%m} to {half['date'][-1]:%Y-%m}", half)
        for half in halves
        if half.height
    ]
    if size := panel.formations.history.size_field:
        ranks = stats.centred_ranks(panel.trading(size, forecasts.rows), forecasts.month_edges)
        third = np.nan_to_num((ranks + 0.5) * 3, nan=3).astype(np.int64)
        parts += _inside(forecasts, SIZES[size], _SIZE_GROUPS, third)
    if panel.sectors:
        parts += _inside(forecasts, "sector", panel.sectors.names, panel.sectors.code[forecasts.rows])
    profit = forecasts.weights.profit(forecasts.residual) * forecasts.with_role("development")
    concentration = {
        "total": profit.sum(),
        "best_months": np.sort(quoted["book"].to_numpy())[-BEST:].sum(),
        "best_names": np.sort(np.bincount(forecasts.asset, profit))[-BEST:].sum(),
    }
    parts = [part for part in parts if part.row["months"]]
    table, months = pl.DataFrame([part.row for part in parts]).fill_nan(None), quoted["month"].to_numpy()
    series = np.full((len(months), len(parts)), np.nan)
    for column, part in zip(series.T, parts, strict=True):
        column[months.searchsorted(part.months)] = part.adjusted
    return Slices(
        table,
        stats.effective_tries(series, months, sides=2),
        {key: float(value) for key, value in concentration.items()},
    )


def _inside(forecasts: Forecasts, cut: str, labels: list[str], code: Ints) -> list[_Part]:
    """The book formed afresh inside each group. A `code` past the labels is in none."""
    shape = (len(forecasts.month_edges) - 1, len(labels) + 1)
    groups, scored = forecasts.weights.groups * shape[1] + code, ~np.isnan(forecasts.residual)
    x, y = (
        or_zero(demeaned(np.where(scored, each, np.nan), groups)) for each in (forecasts.forecast, forecasts.residual)
    )
    weights = replace(forecasts.weights, groups=groups)

    def summed(values: np.ndarray) -> Floats:
        return np.bincount(groups, values, shape[0] * shape[1]).reshape(shape).astype(float)

    count, book = summed(scored), summed(weights.profit(forecasts.residual))
    ic = or_zero(ratio(summed(x * y), np.sqrt(summed(x * x) * summed(y * y))))
    exposures = np.stack([summed(weights.profit(each)) for each in forecasts.loadings_by_factor()], axis=2)
    tables = (
        forecasts.months.select(
            "month",
            "role",
            *hedge_columns(exposures[:, at] * forecasts.factor_returns, forecasts.factors),
            scored=count[:, at],
            book=book[:, at],
            ic=ic[:, at],
        )
        for at in range(len(labels))
    )
    return [
        _part(forecasts, cut, label, table.filter(pl.col("scored") >= _FEWEST_NAMES, role="development"))
        for label, table in zip(labels, tables, strict=True)
    ]


def _part(forecasts: Forecasts, cut: str, label: str, months: pl.DataFrame) -> _Part:
    alpha = skill_test_of(months, forecasts.factors)
    means = {"names": months["scored"].mean(), "months": months.height, "ic": months["ic"].mean()}
    row = {"cut": cut, "part": label, **means, "value": alpha.value, "error": alpha.error, "degrees": alpha.degrees}
    return _Part(row, months["month"].to_numpy(), alpha.adjusted)
