"""From a table of known shape to dated rows, and the checks on how they are dated."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from outsample._core.dates import as_date, last_trading_day, month_end, month_of
from outsample._core.errors import InputError, counted, listing, suggest
from outsample.features.sources import accounting, dating
from outsample.io import (
    ANNUAL_LAG,
    KNOWN,
    QUARTERLY_LAG,
    Characteristics,
    CharacteristicsLayout,
    Column,
    ColumnStore,
    Field,
    Fields,
    SourceNotes,
    Table,
    date_fields,
    header_key,
    read_all,
    read_batches,
)
from outsample.schedule import Schedule

_DAYS_EARLY, _DAYS_LATE, _MOST = 7, 3, 0.9
_ACCOUNTING_WORDS = re.compile(
    r"asset|income|equity|sales|revenue|earning|book|profit|debt|liabilit|accrual|cash|margin|ebit|capex|leverage"
    r"|inventor|fiscal|^(ro[ae]|eps|at|ni|ib|lt|be|[cs]eq|revt|sale|cogs|bt?m|[go]p(at)?)$"
)


@dataclass(frozen=True)
class Records:
    """Dated rows, and their values on demand."""

    rows: pl.DataFrame
    """As `dating` describes them, with the place of each in the source as `row`."""
    by_formation: bool
    names: list[str]
    column: Callable[[str], pl.Series]
    """The values of one of `names`, by `row`. Each is asked for once."""
    id_name: str = "asset"
    ranked: frozenset[str] = field(default_factory=frozenset)
    per_market_cap: frozenset[str] = field(default_factory=frozenset)


def raw_columns(table: Table, shape: CharacteristicsLayout) -> list[str]:
    """The table's own columns that are characteristics unless the study says otherwise."""
    keys = {"", shape.id, shape.known, shape.period, *shape.hidden, *shape.future}
    dated = {name for name, kind in table.sample.schema.items() if kind.is_temporal()}
    return [name for name in table.columns if name not in keys and name not in dated]


def read_records(
    tables: Sequence[Table],
    shape: CharacteristicsLayout,
    settings: Characteristics,
    schedule: Schedule,
    has_market_cap: bool,
    notes: SourceNotes,
) -> Records:
    table = tables[0]
    formulas = accounting.formulas(shape.items, has_market_cap, shape.dollars) if shape.period else {}
    raw, standard = _choose(table, shape, settings, formulas, notes)
    labels = {table.named(name) for name in settings.categorical}
    values = {
        f"={name}": Field(name, "name" if name in labels or not table.holds_numbers(name) else "number") for name in raw
    }
    inputs = shape.inputs if standard or shape.screen or shape.standard_by_default else {}
    # A text file must be parsed whole, and its columns may not fit in memory together.
    held: dict[str, pl.Series] = {}
    pieces: dict[str, list[Column]] = {key: [] for key, (_, kind) in values.items() if kind == "number"}
    store, lazily = ColumnStore(), all(each.columnar for each in tables)

    def set_aside(batch: pl.DataFrame) -> pl.DataFrame:
        for key, own in pieces.items():
            own.append(store.put(batch[key].to_numpy()))
        return batch.drop(pl.selectors.by_name(pieces))

    if lazily:
        rows, pieces = read_rows(tables, shape, settings, inputs), {}
    else:
        rows = read_rows(tables, shape, settings, {**inputs, **values}, set_aside)
        held = {key: rows.drop_in_place(key) for key in values if key not in pieces}
    height = rows.height
    rows = cut_rows(rows, shape, schedule, notes)
    rows, by_formation, quarterly = date_rows(rows, shape, settings, schedule, notes, raw_columns(table, shape))
    if standard:
        made = accounting.standard_characteristics(rows, shape, quarterly, {n: formulas[n] for n in standard})
        held |= {f"={each.name}": each.clear(height).scatter(rows["row"], each) for each in made}
        notes.facts.append(f"Made {listing(standard, 6)} from the accounts.")

    def column(name: str) -> pl.Series:
        key = f"={name}"
        if key in held:
            return held.pop(key)
        if key in pieces:
            return pl.Series(np.concatenate([piece[:] for piece in pieces.pop(key)]))
        return read_all((each, _as_named_in(each, {key: values[key]})) for each in tables)[key]

    over_cap = set(standard) & set(accounting.OVER_MARKET_VALUE) if has_market_cap else set()
    return Records(
        rows, by_formation, raw + standard, column, shape.id or "asset", frozenset(standard), frozenset(over_cap)
    )


def read_rows(
    tables: Sequence[Table],
    shape: CharacteristicsLayout,
    settings: Characteristics,
    more: Fields,
    each_batch: Callable[[pl.DataFrame], pl.DataFrame] = lambda batch: batch,
) -> pl.DataFrame:
    """`row`, `id`, `known`, maybe `period`, and `more`, for every row of the source; of several tables, `file` too."""
    fields = date_fields(known=shape.known, period=shape.period) | dict(more)
    if shape.id is not None:
        fields["id"] = Field(shape.id, "name")
    batches = [
        each_batch(batch).with_columns([pl.lit(file, pl.Int32).alias("file")] * (len(tables) > 1))
        for file, batch in read_batches((table, _as_named_in(table, fields)) for table in tables)
    ]
    rows = pl.concat(batches, how="diagonal_relaxed", rechunk=False).with_row_index("row")
    if shape.id is None:
        rows = rows.with_columns(id=pl.lit(settings.asset, pl.Categorical))
    return rows if shape.known is not None else rows.with_columns(known=pl.lit(None, pl.Date))


def cut_rows(rows: pl.DataFrame, shape: CharacteristicsLayout, schedule: Schedule, notes: SourceNotes) -> pl.DataFrame:
    """The rows that can be placed, pass the vendor's screens and were known before the holdout."""
    anchor = "known" if shape.period is None else "period"
    dated = rows.drop_nulls(anchor)
    if dated.is_empty():
        raise InputError(f"{notes.name}: no row has a date in '{shape.period or shape.known}'. Add dates.")
    if undated := rows.filter(pl.col(anchor).is_null(), pl.col("id").is_not_null()).height:
        notes.warn(f"left out {counted(undated, 'row')} with no date in '{shape.period or shape.known}'.")
    rows = dated.filter(pl.max_horizontal(anchor, "known") <= as_date(schedule.ends[-1]))
    if rows.is_empty():
        raise no_dates_in_common(notes.name, dated[anchor], f"end in {schedule.label(len(schedule) - 1)}")
    read = rows.height
    rows = rows.drop_nulls("id")
    rows = shape.screen(rows) if shape.screen else rows
    if rows.is_empty():
        raise InputError(f"{notes.name}: no row has an identifier and passes the screens. {' '.join(shape.facts)}")
    dropped = f"; {read - rows.height:,} more have no identifier or fail the screens" * (read > rows.height)
    span = f"{rows[anchor].min()!s} to {rows[anchor].max()!s}"
    notes.facts.append(f"{counted(rows.height, 'row')} from {span}{dropped}.")
    return rows


def no_dates_in_common(label: str, dates: pl.Series, formations: str) -> InputError:
    return InputError(
        f"{label} has no date in common with the returns. Its rows run from {dates.min()!s} to "
        f"{dates.max()!s}; the returns before the holdout {formations}. Give files that overlap."
    )


def date_rows(
    rows: pl.DataFrame,
    shape: CharacteristicsLayout,
    settings: Characteristics,
    schedule: Schedule,
    notes: SourceNotes,
    names: Sequence[str] = (),
) -> tuple[pl.DataFrame, bool, bool]:
    """The dated rows, whether they count for their own month only, and whether flows are quarterly."""
    timing = shape.timing or settings.timing
    if shape.period is None and timing is None and _on_period_ends(rows, str(shape.known)):
        accounts = any(_ACCOUNTING_WORDS.search(header_key(name)) for name in names)
        notes.warn(
            "its rows are dated at the ends of quarters or years, as accounts dated at period end "
            "would be, and nobody knows accounts on that day. "
            + (
                "They are given the house lag. "
                if accounts
                else "If they are accounts, name the column as 'period_end'. "
            )
            + "Set 'timing' if these really are the days they became known."
        )
        if accounts:
            rows = rows.with_columns(period="known", known=pl.lit(None, pl.Date))
    if "period" not in rows.columns:
        monthly = dating.one_date_a_month(rows["known"])
        if timing != "filed" and (monthly or (timing == "formation" and schedule.every == "month")):
            notes.facts.append('timing = "formation": no lag, and a row counts for its own month only.')
            _warn_of_idle_months(settings, notes)
            months = month_of(dating.days(rows["known"])) - shape.months_late
            return dating.date_by_month(rows, months, schedule), True, False
        if timing == "formation" or (timing is None and _dated_by_formation(rows, str(shape.known), schedule)):
            notes.facts.append(f'timing = "formation": no lag, and a row counts for its own {schedule.unit} only.')
            _warn_of_idle_months(settings, notes)
            return dating.date_by_period(rows, schedule), False, False
        notes.facts.append(f"timing = \"filed\": a row is usable from the day after '{shape.known}'.")
        return dating.date_by_filing(rows, schedule, 0, settings.stale_months), False, False

    quarterly = dating.months_between(rows, "period") < 9
    lag = next(
        lag for lag in (settings.lag_months, shape.lag, QUARTERLY_LAG if quarterly else ANNUAL_LAG) if lag is not None
    )
    _check_filing_dates(rows, notes)
    wait = f"{lag} months" if isinstance(lag, int) else "6 months (4 for a quarter)"
    filed = f"the later of the day after '{shape.known}' and " if rows["known"].count() else ""
    notes.facts.append(f'timing = "filed": a row is usable from {filed}{wait} after its period ends.')
    lags = lag if isinstance(lag, int) else rows.select(lag.cast(pl.Int32)).to_series().to_numpy()
    flows_quarterly = quarterly if shape.flows is None else shape.flows == "quarter"
    return dating.date_by_filing(rows, schedule, lags, settings.stale_months), False, flows_quarterly


def _dated_by_formation(rows: pl.DataFrame, column: str, schedule: Schedule) -> bool:
    """Whether a table has a row for each day or week of such a schedule, under dates that are no filing dates."""
    named_as_filing = header_key(column) in map(header_key, KNOWN)
    return schedule.every != "month" and not named_as_filing and dating.one_date_a_period(rows, schedule)


def _on_period_ends(rows: pl.DataFrame, column: str) -> bool:
    known = dating.days(rows["known"].unique())
    at_month_ends = bool(np.all(known >= last_trading_day(month_of(known))))
    if not at_month_ends and header_key(column) not in map(header_key, KNOWN):
        # Years of 52 weeks end up to a week before a month does, or a few days after.
        known = dating.days(rows["known"]) - _DAYS_LATE
        at_month_ends = np.mean(month_end(month_of(known)) - known < _DAYS_LATE + _DAYS_EARLY) > _MOST
    return at_month_ends and dating.months_between(rows, "known") >= 3


def _warn_of_idle_months(settings: Characteristics, notes: SourceNotes) -> None:
    for key in ("lag_months", "stale_months"):
        if getattr(settings, key):
            notes.warn(f"{key} has no effect here: each row counts for its own date only. See 'timing'.")


def _check_filing_dates(rows: pl.DataFrame, notes: SourceNotes) -> None:
    wait = (rows["known"] - rows["period"]).dt.total_days().drop_nulls()
    if early := int((wait < 0).sum()):
        first = rows.filter(pl.col("known") < pl.col("period")).row(0, named=True)
        notes.warn(
            f"{counted(early, 'row')} announced before the period ended, such as {first['id']} on "
            f"{first['known']} for {first['period']}. The later of the two rules dates them."
        )
    if (wait == 0).sum() > 0.5 * len(wait):
        notes.warn("its accounts are dated at period end, when nobody knew them. The house lag dates them.")
    if (wait > 0).any() and rows["known"].n_unique() == 1 and rows["period"].n_unique() > 4:
        notes.warn("every period is known on one day, so this is restated history, usable only from that day.")


def _as_named_in(table: Table, fields: Fields) -> Fields:
    return {key: Field(table.named(column), kind) for key, (column, kind) in fields.items()}


def _choose(
    table: Table,
    shape: CharacteristicsLayout,
    settings: Characteristics,
    standard: dict[str, pl.Expr],
    notes: SourceNotes,
) -> tuple[list[str], list[str]]:
    """The table's own columns and the standard characteristics that the study asks for."""
    if shape.future:
        notes.facts.append(f"Kept out {listing(sorted(shape.future))}: not known at formation.")
    if settings.use is None:
        names = list(standard) if shape.standard_by_default and standard else raw_columns(table, shape)
    else:
        names = list(dict.fromkeys(settings.use))
    ignored = {name if name in standard else table.named(name) for name in settings.ignore}
    raw, made = [], []
    for name in names:
        if name in standard and name not in table.columns:
            made.append(name)
        elif name in accounting.STANDARD and not table.has(name):
            raise table.fail(
                f"'{name}' needs accounting items, a period end or a market value that the files "
                f"lack. These can be made: {listing(standard, 6) or 'none'}."
            )
        elif not table.has(name):
            raise table.fail(f"there is no column '{name}'. {suggest(name, [*table.columns, *standard])}")
        elif table.named(name) in shape.future:
            raise table.fail(f"'{name}' was not known at formation. Remove it from 'use'.")
        else:
            raw.append(table.named(name))
    raw, made = ([name for name in names if name not in ignored] for names in (raw, made))
    if not raw and not made:
        raise table.fail("it has no column besides its keys. Add a characteristic.")
    return raw, made
