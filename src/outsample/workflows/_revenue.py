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
    """The result of `revenue`.

    It also has everything that `Result` has.

    Attributes
    ----------
    table : DataFrame
        One row for each firm, with quantiles of next year's revenue and of the return that it implies. A return is
        null if the firm has no valuation.
    fields : list of RevenueField
        Each firm's `fan` of quantiles by year.

    Examples
    --------
    >>> import outsample
    >>> result = outsample.revenue(consensus=100, sigma=0.1)
    >>> result.table["revenue_10"][0] < 100 < result.table["revenue_90"][0]
    True
    """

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
    """Draw lognormal revenues, and the values that they imply, for one firm or a table of firms.

    Parameters
    ----------
    table : path or frame, optional
        A dated table of firms. Left out, the keywords describe one firm.
    consensus : float, optional
        Next year's expected revenue.
    guidance : float, optional
        The firm's own figure. It is taken to be later than `consensus`, and replaces it.
    margin : float, optional
        The contribution margin, as 0.4 for 40%.
    fixed_cost : float, optional
        A year's fixed cost.
    multiple : tuple of float, optional
        The low and high end of price over earnings.
    market_value : float, optional
        In the unit of the revenue.
    garch_ratio : float, optional
        The stock's GARCH scale over its long-run level.
    new_listing : bool, default False
        Widen the band of multiples.
    as_of : datetime.date, optional
        Use only the table's rows from before this day.
    out : path, optional
        The folder for the report and tables. Without it, `runs/TAG/revenue` is written only when the result's
        `folder` is read.
    **settings
        Keys of `Revenue`, such as `sigma`, `years`, `tax` and `seed`.

    Returns
    -------
    RevenueResult
        The quantiles of each firm.

    Examples
    --------
    >>> import outsample
    >>> result = outsample.revenue(consensus=100, sigma=0.1)
    >>> result.table["centre"].to_list()
    [100.0]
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
    else:
        firms = firms_as_of(read_firms(table, chosen, Path()), as_of, chosen)
    if not firms:
        dated = f" dated before {as_of}" if as_of else ""
        raise InputError(f"No firm has a consensus or guidance{dated}. Add one.")
    if len(firms) * chosen.draws * chosen.years > _MOST_DRAWS:
        raise InputError(f"That is over {_MOST_DRAWS:,} draws in all. Ask for fewer firms, years or draws.")
    fields = revenue_fields(firms, chosen)
    by_firm = field_table(fields)
    tag = digest({"firms": firms, "settings": chosen.model_dump()})[:12]
    page = revenue_page(fields, by_firm)
    flat = by_firm.drop("fan").fill_nan(None)
    summary = summary_of(page, tag, 0, seed=chosen.seed, draws=chosen.draws, firms=by_firm.to_dicts())
    folder = result_folder(out, tag, "revenue")
    files = ResultFolder.of(folder, page, summary, {"revenue.csv": flat}, resolved_files(table))
    return delivered(RevenueResult(summary, page, files, table=flat, fields=fields), None, out)
