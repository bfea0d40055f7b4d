"""The SEC's companyfacts files, as a table with one row for each period in each filing."""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from outsample._core.errors import InputError
from outsample.io._settings import Characteristics
from outsample.io.tables.containers import open_tables
from outsample.io.tables.table import Table
from outsample.io.vendors.characteristics_layout import ANNUAL_LAG, QUARTERLY_LAG, CharacteristicsLayout, number_fields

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
_YEAR_DAYS = 365
# Many fiscal years have 52 or 53 weeks, so lengths and ends match within so many days.
_SLACK_DAYS = 15

# For each end of a period, the values by the number of days that they cover; 0 for a balance.
_Periods = dict[dt.date, dict[int, float]]


class _Fact(NamedTuple):
    concept: str
    end: dt.date
    days: int
    """The length of the period; 0 for a balance."""
    value: float


def open_companyfacts(files: Sequence[Path], settings: Characteristics) -> Table:
    """One table of all the files. It has the standard items, and any concept that `use` names."""
    if settings.asset and len(files) > 1:
        raise InputError(f"{files[0].parent}: 'asset' names one firm, and these are several. Use 'identifiers'.")
    concepts = _CONCEPTS | {name: (name,) for name in settings.use or () if name[:1].isupper()}
    rows = [row for file in files for row in _rows(file, concepts)]
    keys = {"cik": pl.String(), "period_end": pl.Date(), "filed": pl.Date(), "lag": pl.Float64()}
    frame = pl.DataFrame(rows, keys | dict.fromkeys(concepts, pl.Float64()), orient="row")
    never_reported = [name for name in concepts if not frame[name].count()]
    (table,) = open_tables(frame.drop(never_reported), settings, Path())
    table.label = str(files[0])
    if len(files) > 1:
        table.label += f" and {len(files) - 1:,} more"
    return table


def companyfacts_layout(table: Table, settings: Characteristics) -> CharacteristicsLayout:
    items = number_fields(table, {item: (item,) for item in _CONCEPTS})
    return CharacteristicsLayout(
        name="SEC companyfacts",
        id=None if settings.asset else "cik",
        known="filed",
        period="period_end",
        lag=pl.col("lag"),
        hidden=frozenset({"cik", "lag"}),
        inputs=items | number_fields(table, {"lag": ("lag",)}),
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
        for fact in facts:
            known[fact.concept][fact.end][fact.days] = fact.value
        # Equity is also stated at dates that close no period, which must not displace one.
        for end in sorted({fact.end for fact in facts if fact.days or fact.concept == "Assets"}):
            lengths = (days for periods in known.values() for days in periods.get(end, ()))
            closes_a_year = any(abs(days - _YEAR_DAYS) <= _SLACK_DAYS for days in lengths)
            lag = ANNUAL_LAG if closes_a_year else QUARTERLY_LAG
            values = [_first_reported(known, names, end) for names in concepts.values()]
            yield (cik, end, filed, lag, *values)


def _filings(taxonomies: dict[str, Any], wanted: set[str]) -> dict[dt.date, list[_Fact]]:
    """The facts about the `wanted` concepts, by the day on which they were filed."""
    # fy, fp and frame describe the filing or the latest vintage, so only the dates are read.
    filings = defaultdict(list)
    for taxonomy in taxonomies.values():
        for concept in sorted(wanted & taxonomy.keys()):
            units = taxonomy[concept]["units"]
            for fact in next((units[unit] for unit in _UNITS if unit in units), ()):
                end = dt.date.fromisoformat(fact["end"])
                start = dt.date.fromisoformat(fact.get("start", fact["end"]))
                filed = dt.date.fromisoformat(fact["filed"])
                filings[filed].append(_Fact(concept, end, (end - start).days, float(fact["val"])))
    return filings


def _first_reported(known: dict[str, _Periods], concepts: Sequence[str], end: dt.date) -> float | None:
    for concept in concepts:
        value = _value(known[concept], end)
        if value is not None:
            return value
    return None


def _value(periods: _Periods, end: dt.date) -> float | None:
    """A balance, or a flow over the year to `end`: this year so far, plus the rest of the last."""
    by_length = periods.get(end)
    if not by_length:
        return None
    if 0 in by_length:
        return by_length[0]
    whole_year = _flow_near(periods, end, _YEAR_DAYS)
    if whole_year is not None:
        return whole_year
    days_so_far = max(by_length)
    last_year = _flow_near(periods, end - dt.timedelta(days_so_far), _YEAR_DAYS)
    last_year_so_far = _flow_near(periods, end - dt.timedelta(_YEAR_DAYS), days_so_far)
    if last_year is None or last_year_so_far is None:
        return None
    return by_length[days_so_far] + last_year - last_year_so_far


def _flow_near(periods: _Periods, end: dt.date, length: int) -> float | None:
    """The flow with about that end and that length in days."""
    for other_end, by_length in periods.items():
        if abs((other_end - end).days) <= _SLACK_DAYS:
            for days, value in by_length.items():
                if abs(days - length) <= _SLACK_DAYS:
                    return value
    return None
