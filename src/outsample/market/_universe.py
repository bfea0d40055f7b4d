"""Which assets have a row at each formation, judged on what was known at that close."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, spans
from outsample._core.dates import as_date, as_day, month_label, month_of
from outsample._core.errors import InputError, counted, listing
from outsample.io import SourceNotes
from outsample.market._factors import FactorReturns
from outsample.market._formations import Formations
from outsample.market._history import SIZES, History
from outsample.market._settings import Universe

_SPOILED_BY_A_BREAK = ("ret", "days", "day_sum", "day_squares", "best_day", "final_day", "high", "impact", "overnight")

Funnel = list[tuple[str, int]]


def apply_breaks(history: History, settings: Universe, notes: SourceNotes) -> tuple[History, Flags, pl.DataFrame]:
    """The history without the months that broke, the cells barred after them, and their list."""
    rise, rise_day = (history.fields.get(key, np.empty(0)) for key in ("rise", "rise_day"))
    limit = settings.daily_break if history.daily else settings.monthly_break
    cells = np.flatnonzero(rise > limit)
    days = rise_day[cells].astype(np.int32)
    found = [(history.assets[a], int(m)) for a, m in zip(history.asset_of(cells), month_of(days), strict=True)]
    overruled = [(each.asset, int(month_of(as_day(each.date)))) for each in settings.keep_breaks]
    for asset, month in overruled:
        if (asset, month) not in found and month <= history.last_month:
            raise InputError(
                f"keep_breaks names {asset} in {month_label(month)}, which has no break. "
                "Remove it; `outsample check` lists the breaks."
            )
    kept = np.array([each in overruled for each in found], bool)
    breaks = pl.DataFrame(
        {"asset": [asset for asset, _ in found], "date": list(map(as_date, days)), "rise": rise[cells], "kept": kept},
        {"asset": pl.String, "date": pl.Date, "rise": pl.Float64, "kept": pl.Boolean},
    )
    cells = cells[~kept]
    barred = np.zeros(history.edges[-1], bool)
    if not len(cells):
        return history, barred, breaks
    month = history.month[cells]
    barred[history.spells(history.asset[cells], month, month + settings.break_months - 1)[0]] = True
    spoiled = {key: history.fields[key].copy() for key in _SPOILED_BY_A_BREAK if key in history.fields}
    for values in spoiled.values():
        values[cells] = np.nan
    notes.warn(
        f"a price rose more than {limit:g}× in one step in {counted(len(cells), 'month')} of "
        f"{counted(len(set(history.asset[cells])), 'asset')}. Each such break has no return, and "
        f"keeps the asset out for {settings.break_months} months."
    )
    return replace(history, fields=history.fields | spoiled), barred, breaks


def screens_at_close(history: History, settings: Universe, notes: SourceNotes) -> dict[str, Flags]:
    fields, screens = history.fields, {}
    if "share_code" in fields and settings.share_codes:
        screens[f"Share code {listing(settings.share_codes)}"] = np.isin(fields["share_code"], settings.share_codes)
    if settings.min_price and "price" in fields:
        screens[f"Price of at least {settings.min_price:g}"] = fields["price"] >= settings.min_price
    elif settings.min_price:
        notes.warn(
            f"it has no price as traded, so the price floor of {settings.min_price:g} was skipped. "
            "Adjusted prices would drop future winners, whose later splits make them look cheap."
        )
    return screens


def among_largest(history: History, largest: float, screens: Iterable[Flags]) -> Flags:
    """Of the cells that pass `screens`, each month's `largest` (a count, or a share under 1). Ties at the bar stay."""
    if history.size_field is None:
        raise InputError(
            "largest needs a size, and the returns have neither a market_cap column nor a volume with a price as "
            "traded. Add one, or remove that setting from [universe]."
        )
    size = history.fields[history.size_field]
    rows = Formations.of(history, np.logical_and.reduce([size > 0, *screens]))
    by_row = rows.by_row(size)
    bars = np.empty(len(rows))
    for month in spans(rows.edges):
        own = by_row[month]
        count = min(len(own), int(largest) or math.ceil(round(largest * len(own), 9)))
        bars[month] = np.partition(own, -count)[-count]
    return size >= rows.by_cell(bars)


def largest_label(largest: float, history: History) -> str:
    return f"Among the largest {largest:{'.0%' if largest < 1 else ',.0f'}} by {SIZES.get(history.size_field or '')}"


def select(
    history: History,
    settings: Universe,
    member: Flags | None,
    barred: Flags,
    factors: FactorReturns | None,
    notes: SourceNotes,
    live: bool,
) -> tuple[Formations, Funnel]:
    """With `live`, the latest close has rows too, although nothing after it is known."""
    fields, following = history.fields, np.arange(history.first_month, history.last_month + 1) + 1
    covered = np.append(history.count_by_month(~np.isnan(fields["ret"]))[1:] > 0, live)
    screens = {"Asset-months with a close, and a month after it": (fields["closes"] == 1) & history.in_months(covered)}
    screens |= screens_at_close(history, settings, notes)
    if member is not None:
        screens["Member at formation"] = member
    if barred.any():
        screens["No recent break"] = ~barred
    if settings.largest:
        screens[largest_label(settings.largest, history)] = among_largest(history, settings.largest, screens.values())
    if factors is not None:
        screens["Factors for the next month"] = history.in_months(
            ~np.isnan(factors.risk_free_at(following)) | (live & (following == following[-1]))
        )
    inside, funnel = np.ones(len(barred), bool), []
    for step, passes in screens.items():
        inside &= passes
        funnel.append((step, int(np.count_nonzero(inside))))
        if not funnel[-1][1]:
            raise InputError(
                f"{notes.name}: no row is left after the step '{step}'. "
                + ("Relax that setting under [universe]." if funnel[:-1] else "Give at least two full months.")
            )
    return Formations.of(history, inside), funnel
