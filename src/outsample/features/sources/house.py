"""The house columns: revision breadth, revenue concentration and the news leftover."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.errors import InputError, counted, listing
from outsample.features._columns import PanelContext
from outsample.features.sources import dating
from outsample.features.sources.accounting import fiscal_month
from outsample.features.sources.records import DatedSource, cut_rows, raw_columns, read_rows
from outsample.features.sources.timing import date_rows
from outsample.io import (
    KNOWN,
    SECTOR,
    Characteristics,
    CharacteristicsLayout,
    Field,
    Source,
    SourceNotes,
    Table,
    collapse,
    date_column,
    open_tables,
    read_all,
    read_plain,
)
from outsample.schedule import Schedule

_COVERED_MONTHS = 12
_FEWEST_NEWS_MONTHS = 24
_POLARITY = ("polarity", "sentiment", "tone")


def house_column(table: Table) -> str | None:
    """The house column that a table's own columns suggest."""
    if table.find("segment", "sid", "snms") and table.find("sales", "revenue"):
        return "revenue_concentration"
    if table.find(*SECTOR) and table.find(*_POLARITY):
        return "news_leftover"
    return "revision_breadth" if table.find("analyst", "analys", "analyst_id") else None


def revision_breadth(
    tables: Sequence[Table], settings: Characteristics, context: PanelContext, notes: SourceNotes
) -> DatedSource:
    layout = replace(read_plain(tables[0], settings), period=None)
    details = {f"={name}": Field(name, "name") for name in raw_columns(tables[0], layout)}
    rows = cut_rows(read_rows(tables, layout, settings, details), layout, context.schedule, notes)
    if details:  # With keys alone, two rows of one day may be two analysts.
        rows = rows.drop("row", "file", strict=False).unique()
    arrivals = rows.select("id", month=_months(context).first_close_after(dating.days(rows["known"])))
    ages = pl.DataFrame({"age": np.arange(settings.stale_months or _COVERED_MONTHS, dtype=np.int32)})
    counts = (
        arrivals.group_by("id", "month")
        .len()
        .join(ages, how="cross")
        .group_by("id", month=pl.col("month") + pl.col("age"))
        .agg(value=(pl.col("len") * (pl.col("age") < settings.revision_months)).sum())
    )
    notes.facts.append(
        f"Counts revisions in the {settings.revision_months} months before formation. A firm with "
        f"none in {ages.height} months is not covered, and is missing."
    )
    return _monthly_source(counts, "revision_breadth", layout.id or "asset", context)


def revenue_concentration(
    tables: Sequence[Table], settings: Characteristics, context: PanelContext, notes: SourceNotes
) -> DatedSource:
    table = tables[0]
    layout = read_plain(table, settings)
    if layout.period is None:
        raise table.fail("segments need the end of their period. Name that column as 'period_end'.")
    fields = {
        "segment": Field(table.require("segment", "segment", "sid", "snms"), "name"),
        "sales": Field(table.require("sales", "sales", "revenue"), "number"),
    }
    rows = cut_rows(read_rows(tables, layout, settings, fields), layout, context.schedule, notes)
    rows = collapse(rows.drop("row", "file", strict=False), ["id", "period", "known", "segment"], notes.name)
    dated = date_rows(rows, layout, settings, context.schedule, notes)
    filings = dated.rows.group_by("id", "period", "known", "usable", "expires").agg("segment", "sales")
    filings = filings.sort(pl.col("id").cast(pl.String), "usable", "period", "known")
    values, breaks = _concentrations(filings, 4 if dated.quarterly else 1)
    if breaks:
        notes.facts.append(f"{counted(len(breaks), 'break')} where the segments changed: {listing(breaks)}.")
    return DatedSource(
        rows=filings.drop("segment", "sales").with_row_index("row"),
        by_month=False,
        names=["revenue_concentration"],
        column=lambda _: pl.Series(values),
        id_name=layout.id or "asset",
    )


def _concentrations(filings: pl.DataFrame, periods_per_year: int) -> tuple[list[float], list[str]]:
    """Replay filings in order. A trailing year that spans a change of segments has no value."""
    months = fiscal_month(filings["period"]).tolist()
    step = 12 // periods_per_year
    sales_known: dict[tuple[str, int], dict[str, float]] = {}
    values = []
    breaks = []
    columns = filings.select("id", "period", "segment", pl.col("sales").list.eval(pl.element().fill_null(np.nan)))
    for month, (firm, period, segments, sales) in zip(months, columns.iter_rows(), strict=True):
        latest = dict(zip(segments, sales, strict=True))
        sales_known[firm, month] = latest
        if sales_known.get((firm, month - step), latest).keys() != latest.keys():
            breaks.append(f"{firm} in {period}")
        year = [sales_known.get((firm, month - step * back), {}) for back in range(periods_per_year)]
        totals = []
        if all(quarter.keys() == latest.keys() for quarter in year):
            totals = [sum(quarter[segment] for quarter in year) for segment in sorted(latest)]
        values.append(max(totals) / sum(totals) if sum(totals) > 0 else np.nan)
    return values, breaks


def news_leftover(
    tables: Sequence[Table], settings: Characteristics, context: PanelContext, notes: SourceNotes
) -> DatedSource:
    months = _months(context)
    factors = context.universe.factors_on(context.universe.market.monthly)
    table = tables[0]
    known = table.named(settings.known) if settings.known else date_column(table, *KNOWN)
    layout = CharacteristicsLayout("sector polarity", table.require("sector", *SECTOR), known)
    fields = {"value": Field(table.require("polarity", *_POLARITY), "number")}
    rows = cut_rows(read_rows(tables, layout, settings, fields), layout, context.schedule, notes)
    rows = rows.fill_nan(None).drop_nulls("value").sort("known", "value")
    rows = date_rows(rows, layout, settings, months, notes).rows
    monthly = rows.group_by("id", month="usable").agg(pl.col("value").mean()).sort("month")
    monthly = monthly.with_columns(market=factors.market_at(monthly["month"].to_numpy()))
    if settings.macro is not None:
        monthly = monthly.join_asof(_macro(settings, months, context.folder), on="month", tolerance=11)
    sectors = monthly.fill_nan(None).drop_nulls().partition_by("id")
    if not sectors:
        raise InputError(f"{notes.name}: no month has polarity, market and macro series. Check their dates.")
    notes.facts.append("Regresses the market and any macro series out of each sector's past polarity.")
    return _monthly_source(pl.concat(map(_leftovers, sectors)), "news_leftover", str(layout.id), context)


def _macro(settings: Characteristics, months: Schedule, folder: Path) -> pl.DataFrame:
    tables = open_tables(settings.macro, Source(date_order=settings.date_order, decimal=settings.decimal), folder)
    date = date_column(tables[0], *KNOWN)
    series = {f"={name}": Field(name, "number") for name in tables[0].columns if name not in ("", date)}
    rows = read_all((table, {"known": Field(date, "date")} | series) for table in tables).drop_nulls("known")
    rows = collapse(rows.filter(dating.days(rows["known"]) <= months.ends[-1]), ["known"], tables[0].label)
    rows = rows.sort("known")
    known = dating.days(rows["known"])
    month = months.period_of(known) if dating.one_date_a_month(rows["known"]) else months.first_close_after(known)
    return rows.drop("known").fill_nan(None).fill_null(strategy="forward").with_columns(month=month)


def _leftovers(sector: pl.DataFrame) -> pl.DataFrame:
    polarity = sector["value"].to_numpy().astype(float)
    others = sector.drop("id", "month", "value").to_numpy().astype(float)
    design = np.column_stack([np.ones(len(others)), others - others[0]])
    leftover = np.full(len(polarity), np.nan)
    for now in range(_FEWEST_NEWS_MONTHS - 1, len(polarity)):
        slopes = np.linalg.lstsq(design[: now + 1], polarity[: now + 1])[0]
        leftover[now] = polarity[now] - design[now] @ slopes
    return sector.select("id", "month", value=leftover)


def _months(context: PanelContext) -> Schedule:
    """Revisions are counted, and news is averaged, by month on any schedule. A `month` here is a period of this one."""
    return replace(context.universe.market.monthly.schedule, closes_early=False)


def _monthly_source(rows: pl.DataFrame, name: str, id_name: str, context: PanelContext) -> DatedSource:
    months = _months(context).month(rows["month"].to_numpy())
    dated = dating.date_by_month(rows.select("id").with_row_index("row"), months, context.schedule)
    values = rows["value"].cast(pl.Float64)
    return DatedSource(rows=dated, by_month=True, names=[name], column=lambda _: values, id_name=id_name)


HOUSE_COLUMNS = {
    "revision_breadth": revision_breadth,
    "revenue_concentration": revenue_concentration,
    "news_leftover": news_leftover,
}
