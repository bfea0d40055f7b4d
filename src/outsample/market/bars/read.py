"""From a parsed source to its bars up to some day, with the checks and notes that apply to them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from outsample._core.arrays import Ints
from outsample._core.dates import ADVERBS, month_label, month_of, span_label
from outsample._core.errors import InputError, counted
from outsample.io import UNSETTLED, SourceNotes, check_units, loose_name, marked_as_missing, missing_marks
from outsample.market.bars.bars import Bars, Conventions, LazyParts
from outsample.market.bars.delistings import Delistings, merge_delistings, place_delistings
from outsample.market.bars.parse import ParsedReturns
from outsample.market.bars.parts import Part
from outsample.schedule import BarCalendar

_DROPPED = {"repeated": "that repeat another", "bad": "with no usable quote"}


@dataclass(frozen=True)
class ReadBars:
    bars: Bars
    notes: SourceNotes
    rows: int


def read_bars(parsed: ParsedReturns, until: int) -> ReadBars:
    """Nothing that is dated after `until` can change the result, or raise an error."""
    layout = parsed.layout
    calendar = parsed.calendar.cut(until)
    if not len(calendar.days):
        raise InputError(
            f"{parsed.label}: it reaches the end of no month up to {month_label(month_of(until))}. Give whole months."
        )
    parts, places = _cut_parts(parsed.parts, calendar.last_row_day)
    assets = [parsed.assets[place] for place in places]
    notes = SourceNotes("returns", parsed.name, layout.name, list(layout.facts))
    if layout.close_only:
        notes.warn(
            "it has only a close, which is taken as adjusted for splits and dividends, as Yahoo's is. "
            "If it is not, every split is read as a crash."
        )
    if layout.has_returns:
        _check_returns(parsed, calendar)
    if parsed.fault and parsed.fault.day <= calendar.last_row_day:
        raise InputError(parsed.fault.message)

    delistings = _delistings(parsed, parts, places, calendar, notes)
    first_days, last_days = np.hstack([part["day"].take([part.edges[:-1], part.edges[1:] - 1]) for part in parts])
    first_bar = calendar.bar_of(first_days)
    last_bar = calendar.bar_of(last_days)
    # A name may be delisted in the month after its last row.
    np.minimum.at(first_bar, delistings.asset, delistings.bar)
    np.maximum.at(last_bar, delistings.asset, delistings.bar)
    conventions = Conventions(
        is_price=not layout.has_returns,
        trusted=layout.trusted,
        close_only=layout.close_only,
        volume_unit=float(layout.monthly_volume_unit) if calendar.frequency == "month" else 1.0,
        every_exit_paid=layout.holds_delistings and not parsed.flags_delistings,
    )
    bars = Bars(assets, calendar, first_bar, last_bar, conventions, delistings, LazyParts.of(parts))
    counts = parsed.counts.filter(pl.col("day") <= until).sum().row(0, named=True)
    _describe(bars, parsed, counts, notes)
    return ReadBars(bars, notes, counts["rows"])


def _cut_parts(whole: list[Part], last_day: int) -> tuple[list[Part], Ints]:
    """The rows up to `last_day`, and the places that their assets had before."""
    parts: list[Part] = []
    places = []
    for uncut in whole:
        part, kept = uncut.cut(last_day, first_asset=parts[-1].assets.stop if parts else 0)
        if len(kept):
            parts.append(part)
            places.append(kept)
    return parts, np.concatenate(places)


def _check_returns(parsed: ParsedReturns, calendar: BarCalendar) -> None:
    rows = parsed.first_returns.filter(pl.col("day") <= calendar.last_row_day)
    returns = rows["value"].to_numpy()
    check_units(returns, calendar.frequency, parsed.units, parsed.label)
    # A stock may lose 99.99%, but not in two months running. A mark that is lower still is an impossible return.
    marks = missing_marks(returns, parsed.units)
    marked = rows[marks[returns[marks] > -1]]
    marked = marked.with_columns(month=month_of(marked["day"].to_numpy()))
    running = marked.filter(pl.col("asset").diff(-1) == 0, pl.col("month").diff(-1) == -1)
    if running.height:
        asset, month, value = running.select("asset", "month", "value").row(0)
        raise marked_as_missing(parsed.label, parsed.assets[asset], span_label(month, month + 1), value)


def _delistings(
    parsed: ParsedReturns, parts: list[Part], places: Ints, calendar: BarCalendar, notes: SourceNotes
) -> Delistings:
    assets = [parsed.assets[place] for place in places]
    listed = parsed.delisting_file.among(assets, calendar, notes) if parsed.delisting_file else None
    in_rows = parsed.delistings.filter(pl.col("day") <= calendar.last_row_day)
    bar = calendar.bar_of(in_rows["day"].to_numpy())
    in_rows = in_rows.drop("day").with_columns(
        asset=places.searchsorted(in_rows["asset"].to_numpy()).astype(np.int32),
        month=month_of(calendar.days[bar]),
        bar=bar,
    )
    merged = merge_delistings(in_rows, listed, assets, parsed.layout, notes)
    delistings = place_delistings(merged, parts, calendar)
    if parsed.flags_delistings or merged.height:
        notes.facts.append(
            f"{counted(int(delistings.paid.sum()), 'delisting')} with a return, and "
            f"{(delistings.state == UNSETTLED).sum():,} without one, for which none is invented."
        )
    return delistings


def _describe(bars: Bars, parsed: ParsedReturns, counts: dict[str, int], notes: SourceNotes) -> None:
    calendar = bars.calendar
    last_month = max(calendar.last_month, month_of(calendar.days[-1]))
    units = f"; returns in {parsed.units} units" if parsed.layout.has_returns else ""
    notes.facts.insert(
        0,
        f"{ADVERBS[bars.frequency].capitalize()}; {counted(counts['rows'], 'row')} of "
        f"{counted(len(bars.assets), 'asset')} from {span_label(calendar.first_month, last_month)}{units}.",
    )
    notes.facts.extend(
        f"Dropped {counted(counts[kind], 'row')} {why}." for kind, why in _DROPPED.items() if counts[kind]
    )
    if twins := _spelled_alike(bars.assets):
        notes.warn(f"{' and '.join(twins)} are taken as different assets. If they are one, spell it in one way.")


def _spelled_alike(assets: list[str]) -> list[str]:
    """The first names that may be one asset."""
    keys = [loose_name(name).rstrip("-") for name in assets]
    shared = next((key for key, times in Counter(keys).items() if times > 1), None)
    return [name for name, key in zip(assets, keys, strict=True) if key == shared]
