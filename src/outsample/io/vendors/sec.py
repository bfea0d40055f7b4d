"""The SEC's companyfacts files, as a table with one row for each period in each filing."""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from outsample._core.errors import InputError
from outsample.features import ANNUAL_LAG, QUARTERLY_LAG
from outsample.io._settings import Characteristics
from outsample.io.tables.containers import open_tables
from outsample.io.tables.table import Table
from outsample.io.vendors.characteristics_layout import CharacteristicsLayout, numbers

# US GAAP first, then IFRS.
_CONCEPTS = {
    "assets": ("Assets",),
    "liabilities": ("Liabilities",),
    "book_equity": ("StockholdersEquity", "EquityAttributableToOwnersOfParent", "Equity"),
    "net_income": ("NetIncomeLoss", "ProfitLossAttributableToOwnersOfParent", "ProfitLoss"),
    "gross_profit": ("GrossProfit",),
    "operating_cash_flow": (
        "NetCashProvidedByUsedInOperatingActivities",
        "NetCashProvidedByUsedInOperatingActivitiesContinuingOperations",
        "CashFlowsFromUsedInOperatingActivities",
    ),
}
_UNITS = ("USD", "shares", "USD/shares", "pure")
_YEAR, _SLACK = 365, 15

# For each end of a period, the values by the number of days that they cover; 0 for a balance.
_Periods = dict[dt.date, dict[int, float]]


def open_companyfacts(files: Sequence[Path], settings: Characteristics) -> list[Table]:
    concepts = _CONCEPTS | {name: (name,) for name in settings.use or () if name[:1].isupper()}
    rows = [row for file in files for row in _rows(file, concepts)]
    keys = {"cik": pl.String(), "period_end": pl.Date(), "filed": pl.Date(), "lag": pl.Float64()}
    frame = pl.DataFrame(rows, keys | dict.fromkeys(concepts, pl.Float64()), orient="row")
    never = [name for name in concepts if not frame[name].count()]
    (table,) = open_tables(frame.drop(never), settings, Path())
    table.label = f"{files[0]}{f' and {len(files) - 1:,} more' if len(files) > 1 else ''}"
    return [table]


def companyfacts_shape(table: Table, settings: Characteristics) -> CharacteristicsLayout:
    items = numbers(table, {item: (item,) for item in _CONCEPTS})
    return CharacteristicsLayout(
        "SEC companyfacts",
        None if settings.asset else "cik",
        "filed",
        "period_end",
        lag=pl.col("lag"),
        hidden=frozenset({"cik", "lag"}),
        inputs=items | numbers(table, {"lag": ("lag",)}),
        items={item: pl.col(item) for item in items},
        flows="year",
        standard_by_default=True,
        facts=("Every filing is a vintage. Income and cash flow cover the trailing year.",),
    )


def _rows(file: Path, concepts: dict[str, tuple[str, ...]]) -> Iterator[tuple[Any, ...]]:
    """Replay a firm's filings in order, and describe each period as it then stood."""
    try:
        document = json.loads(file.read_bytes())
        cik = str(int(document["cik"]))
        filings = _filings(document["facts"], {name for names in concepts.values() for name in names})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file}: it is not an SEC companyfacts file ({error!r}). Download it again.") from None
    known: dict[str, _Periods] = defaultdict(lambda: defaultdict(dict))
    for filed, facts in sorted(filings.items()):
        for concept, end, length, value in facts:
            known[concept][end][length] = value
        # Equity is also stated at dates that close no period, which must not displace one.
        for end in sorted({end for concept, end, length, _ in facts if length or concept == "Assets"}):
            lengths = (length for periods in known.values() for length in periods.get(end, ()))
            lag = ANNUAL_LAG if any(abs(days - _YEAR) <= _SLACK for days in lengths) else QUARTERLY_LAG
            values = [
                next((v for name in names if (v := _value(known[name], end)) is not None), None)
                for names in concepts.values()
            ]
            yield (cik, end, filed, lag, *values)


def _filings(taxonomies: dict[str, Any], wanted: set[str]) -> dict[dt.date, list[tuple[str, dt.date, int, float]]]:
    # fy, fp and frame describe the filing or the latest vintage, so only the dates are read.
    filings = defaultdict(list)
    for taxonomy in taxonomies.values():
        for concept in sorted(wanted & taxonomy.keys()):
            units = taxonomy[concept]["units"]
            for fact in next((units[unit] for unit in _UNITS if unit in units), ()):
                end = dt.date.fromisoformat(fact["end"])
                length = (end - dt.date.fromisoformat(fact.get("start", fact["end"]))).days
                filed = dt.date.fromisoformat(fact["filed"])
                filings[filed].append((concept, end, length, float(fact["val"])))
    return filings


def _value(periods: _Periods, end: dt.date) -> float | None:
    """A balance, or a flow over the year to `end`: this year so far, plus the rest of the last."""
    if not (here := periods.get(end)):
        return None
    if 0 in here:
        return here[0]
    if (year := _near(periods, end, _YEAR)) is not None:
        return year
    length = max(here)
    last_year = _near(periods, end - dt.timedelta(length), _YEAR)
    a_year_ago = _near(periods, end - dt.timedelta(_YEAR), length)
    if last_year is None or a_year_ago is None:
        return None
    return here[length] + last_year - a_year_ago


def _near(periods: _Periods, end: dt.date, length: int) -> float | None:
    """The flow with about that end and length: many fiscal years have 52 or 53 weeks."""
    near = (values for other, values in periods.items() if abs((other - end).days) <= _SLACK)
    return next((v for values in near for days, v in values.items() if abs(days - length) <= _SLACK), None)
