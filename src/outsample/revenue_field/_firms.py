"""The table of firms behind the revenue field, and what it says of each as of a date."""

import datetime as dt
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outsample._core.errors import InputError
from outsample.io import ASSET, KNOWN, PERIOD, Field, Source, collapse, date_column, date_fields, open_tables, read_all
from outsample.revenue_field._field import Firm
from outsample.revenue_field._settings import Revenue

_AS_STATED = ("new_listing", "margin", "fixed_cost", "tax", "multiple_low", "multiple_high", "market_value")
_FIRM_COLUMNS = ("consensus", "guidance", "revenue", "restated", "segment_break", "garch_ratio", *_AS_STATED)


def read_firms(location: Any, spelling: Source, folder: Path) -> pl.DataFrame:
    """`asset`, `date` (when the row became known), and whichever of the field's inputs the table has."""
    tables = open_tables(location, spelling, folder)
    table = tables[0]
    if not table.find("consensus", "guidance"):
        raise table.fail("no column gives a centre for revenue. Add 'consensus' or 'guidance'.")
    fields = date_fields(date=date_column(table, *KNOWN), period_end=table.find(*PERIOD))
    fields["asset"] = Field(table.require("asset", *ASSET, "firm", "name"), "name")
    fields |= {name: Field(table.named(name), "number") for name in _FIRM_COLUMNS if table.has(name)}
    rows = read_all((part, fields) for part in tables).drop_nulls("asset").cast({"asset": pl.String}).fill_nan(None)
    undated = rows.filter(pl.col("date").is_null())
    if undated.height:
        raise InputError(
            f"{table.label}: a row of {undated['asset'][0]} has no date, so nobody can say when it was known. Add one."
        )
    # This refuses two different figures for one firm and date.
    for name in ("consensus", "guidance"):
        if name in rows.columns:
            collapse(rows.select("asset", "date", name).drop_nulls(), ["asset", "date"], table.label)
    return rows


def firms_as_of(
    rows: pl.DataFrame, day: dt.date | None, settings: Revenue, garch_ratios: Mapping[str, float] = {}
) -> list[Firm]:
    """Each firm as its rows dated before `day` describe it. One with no centre by then is left out."""
    known = rows.filter(pl.col("date") < day) if day else rows
    firms = []
    for (name,), history in known.sort("asset", "date", maintain_order=True).group_by("asset", maintain_order=True):
        events = history.rows(named=True)
        latest = {key: value for event in events for key, value in event.items() if value is not None}
        # Guidance counts only if it came after the consensus.
        centres = [
            (event["date"], key == "consensus", at, key)
            for at, event in enumerate(events)
            for key in ("consensus", "guidance")
            if event.get(key) is not None
        ]
        if not centres:
            continue
        *_, source = max(centres)
        inputs = {key: latest.get(key) for key in _AS_STATED}
        inputs |= {
            "name": name,
            "centre": latest[source],
            "source": source,
            "sigma": _historical_sigma(events, settings),
            "garch_ratio": latest.get("garch_ratio", garch_ratios.get(str(name))),
        }
        firms.append(Firm.of(inputs))
    return firms


def _historical_sigma(events: list[dict[str, Any]], settings: Revenue) -> float | None:
    """The deviation of log growth over the latest unbroken run of years, each as it was first reported."""
    years: dict[dt.date, dict[str, Any]] = {}
    for event in events:
        if event.get("revenue") is not None:
            years.setdefault(event.get("period_end") or event["date"], event)
    run: list[float] = []
    previous = dt.date.min
    for end, event in sorted(years.items()):
        if event["revenue"] < 0:
            raise InputError(f"For {event['asset']}, the revenue of {end} is negative. Correct it.")
        if event.get("segment_break") or not 300 < (end - previous).days < 430:
            run = []
        if event.get("restated") or event["revenue"] == 0:
            run = []
        else:
            run.append(math.log(event["revenue"]))
        previous = end
    deviation = float(np.diff(run).std(ddof=1)) if len(run) >= settings.clean_years else 0.0
    return deviation if deviation > 1e-9 else None
