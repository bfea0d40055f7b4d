"""`outsample revenue`: the revenue field of one firm, or of a table of firms."""

import datetime as dt
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from outsample._core.digest import digest
from outsample._core.errors import InputError
from outsample._core.settings import validated
from outsample.report import revenue_page
from outsample.revenue_field import Firm, Revenue, RevenueField, field_table, firms_as_of, read_firms, revenue_fields
from outsample.workflows._folder import ResultFolder, result_folder
from outsample.workflows._result import Result, delivered, summary_of
from outsample.workflows._study import PathLike, resolved_files

_MOST_DRAWS = 5 * 10**9


@dataclass(frozen=True, repr=False)
class RevenueResult(Result):
    table: pl.DataFrame = field(kw_only=True)
    fields: list[RevenueField] = field(kw_only=True)


def revenue(
    table: Any = None,
    *,
    consensus: float | None = None,
    guidance: float | None = None,
    margin: float | None = None,
    fixed_cost: float | None = None,
    multiple: tuple[float, float] | None = None,
    market_value: float | None = None,
    garch_ratio: float | None = None,
    new_listing: bool = False,
    as_of: dt.date | None = None,
    out: PathLike | None = None,
    **settings: Any,
) -> RevenueResult:
    """Draw revenues for the firms of a `table` (a file or frame), or for the one that the keywords describe.

    `guidance` is taken to be later than `consensus`. `as_of` keeps the table's rows from before that
    day. `settings` are those of the `[revenue]` section, such as `sigma`, `years`, `tax` and `seed`.
    """
    chosen = validated(Revenue, {key: value for key, value in settings.items() if value is not None})
    low, high = multiple or (None, None)
    described = {
        "centre": consensus if guidance is None else guidance,
        "margin": margin,
        "fixed_cost": fixed_cost,
        "multiple_low": low,
        "multiple_high": high,
        "market_value": market_value,
        "garch_ratio": garch_ratio,
        "new_listing": new_listing or None,
    }
    if table is not None and any(value is not None for value in described.values()):
        raise InputError("Give a table of firms, or describe one firm, but not both.")
    if table is None and described["centre"] is None:
        raise InputError("Give a table of firms, or one firm's consensus or guidance for next year's revenue.")
    if table is None:
        firms = [Firm.of(described | {"source": "consensus" if guidance is None else "guidance"})]
    elif not (firms := firms_as_of(read_firms(table, chosen, Path()), as_of, chosen)):
        raise InputError(f"No firm has a consensus or guidance{f' dated before {as_of}' * bool(as_of)}. Add one.")
    if len(firms) * chosen.draws * chosen.years > _MOST_DRAWS:
        raise InputError(f"That is over {_MOST_DRAWS:,} draws in all. Ask for fewer firms, years or draws.")
    fields = revenue_fields(firms, chosen)
    found, tag = field_table(fields), digest({"firms": firms, "settings": chosen.model_dump()})[:12]
    page, flat = revenue_page(fields, found), found.drop("fan").fill_nan(None)
    summary = summary_of(page, tag, 0, seed=chosen.seed, draws=chosen.draws, firms=found.to_dicts())
    folder = result_folder(out, tag, "revenue")
    files = ResultFolder.of(folder, page, summary, {"revenue.csv": flat}, resolved_files(table))
    return delivered(RevenueResult(summary, page, files, table=flat, fields=fields), None, out)
