"""Whether the development result holds in each part of the sample, and how much of it a few months or names made."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outsample import stats
from outsample._core.arrays import Ints, demeaned, or_zero, ratio
from outsample.data import SIZES
from outsample.model._forecasts import Forecasts

BEST = 5
_SIZE_GROUPS = ["small", "middle", "large"]
_FEWEST_NAMES = 3


@dataclass(frozen=True)
class Slices:
    parts: pl.DataFrame
    """For each `part` of each `cut` of the sample: `names` a month, `months`, `ic`, and the plain book's alpha as
    `value`, with its `error` and `degrees` of freedom."""
    concentration: dict[str, float]
    """The plain book's summed return, and what its best five months and names made of it."""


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
    table = pl.DataFrame(parts).filter(pl.col("months") > 0).fill_nan(None)
    return Slices(table, {key: float(value) for key, value in concentration.items()})


def _inside(forecasts: Forecasts, cut: str, labels: list[str], code: Ints) -> list[dict[str, object]]:
    """The book formed afresh inside each group. A `code` past the labels is in none."""
    shape = (len(forecasts.month_edges) - 1, len(labels) + 1)
    groups, scored = forecasts.weights.groups * shape[1] + code, ~np.isnan(forecasts.residual)
    x, y = (
        or_zero(demeaned(np.where(scored, each, np.nan), groups)) for each in (forecasts.forecast, forecasts.residual)
    )
    profit = replace(forecasts.weights, groups=groups).profit(forecasts.residual)
    count, book, xy, xx, yy = (
        np.bincount(groups, each, shape[0] * shape[1]).reshape(shape) for each in (scored, profit, x * y, x * x, y * y)
    )
    ic, months = or_zero(ratio(xy, np.sqrt(xx * yy))), forecasts.months.select("month", "role")
    tables = (months.with_columns(scored=count[:, at], book=book[:, at], ic=ic[:, at]) for at in range(len(labels)))
    return [
        _part(forecasts, cut, label, table.filter(pl.col("scored") >= _FEWEST_NAMES, role="development"))
        for label, table in zip(labels, tables, strict=True)
    ]


def _part(forecasts: Forecasts, cut: str, label: str, months: pl.DataFrame) -> dict[str, object]:
    alpha = stats.alpha(months["book"], forecasts.factors.at(months["month"].to_numpy()))
    means = {"names": months["scored"].mean(), "months": months.height, "ic": months["ic"].mean()}
    return {"cut": cut, "part": label, **means, "value": alpha.value, "error": alpha.error, "degrees": alpha.degrees}
