"""Which assets have a row at each formation, judged on what was known at that close."""

import math
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from outsample._core.arrays import Flags, spans
from outsample._core.errors import InputError, listing
from outsample.io import SourceNotes
from outsample.market._factors import FactorReturns
from outsample.market._formations import Formations
from outsample.market._history import SIZES, History
from outsample.market._settings import Universe

Funnel: TypeAlias = list[tuple[str, int]]
"""Each step, and how many rows are left after it."""

MEMBER = "Member at formation"


def screens_at_close(history: History, settings: Universe, member: Flags | None, barred: Flags) -> dict[str, Flags]:
    """The cells that pass each step, in order."""
    fields = history.fields
    screens = {}
    if "share_code" in fields and settings.share_codes:
        screens[f"Share code {listing(settings.share_codes)}"] = np.isin(fields["share_code"], settings.share_codes)
    if settings.min_price and "price" in fields:
        screens[f"Price of at least {settings.min_price:g}"] = fields["price"] >= settings.min_price
    if member is not None:
        screens[MEMBER] = member
    if barred.any():
        screens["No recent break"] = ~barred
    if largest := settings.largest:
        passes = _among_largest(history, largest, [history.has_close, *screens.values()])
        amount = f"{largest:.0%}" if largest < 1 else f"{largest:,.0f}"
        screens[f"Among the largest {amount} by {SIZES.get(history.size_field or '')}"] = passes
    return screens


def warn_of_skipped_floor(history: History, settings: Universe, notes: SourceNotes) -> None:
    if settings.min_price and "price" not in history.fields:
        notes.warn(
            f"it has no price as traded, so the price floor of {settings.min_price:g} was skipped. "
            "Adjusted prices would drop future winners, whose later splits make them look cheap."
        )


def _among_largest(history: History, largest: float, screens: Iterable[Flags]) -> Flags:
    """Of the cells that pass `screens`, each period's `largest` (a count, or a share under 1). Ties all stay."""
    if history.size_field is None:
        raise InputError(
            "largest needs a size, and the returns have neither a market_cap column nor a volume with a price as "
            "traded. Add one, or remove that setting from [universe]."
        )
    size = history.fields[history.size_field]
    rows = Formations.of(history, np.logical_and.reduce([size > 0, *screens]))
    by_row = rows.by_row(size)
    smallest_kept = np.empty(len(rows))
    for formation in spans(rows.edges):
        sizes = by_row[formation]
        count = min(len(sizes), int(largest) or math.ceil(round(largest * len(sizes), 9)))
        smallest_kept[formation] = np.partition(sizes, -count)[-count]
    return size >= rows.by_cell(smallest_kept)


def select_cells(
    history: History, screens: dict[str, Flags], factors: FactorReturns | None, live: bool
) -> tuple[Flags, Funnel]:
    """With `live`, the latest close has rows too, although nothing after it is known."""
    unit = history.schedule.unit
    has_returns = history.count_by_period(~np.isnan(history.fields["ret"])) > 0
    followed = history.in_periods(np.append(has_returns[1:], live))
    cells = "Asset-periods" if isinstance(history.schedule.every, int) else f"Asset-{unit}s"
    steps = {f"{cells} with a close, and a {unit} after it": history.has_close & followed} | screens
    if factors is not None:
        has_factors = ~np.isnan(factors.risk_free_at(np.arange(history.first_period, history.last_period) + 1))
        steps[f"Factors for the next {unit}"] = history.in_periods(np.append(has_factors, live))
    inside = np.ones(history.edges[-1], bool)
    funnel = []
    for step, passes in steps.items():
        inside &= passes
        funnel.append((step, int(np.count_nonzero(inside))))
    return inside, funnel


def require_rows(funnel: Funnel, unit: str, notes: SourceNotes) -> None:
    for at, (step, rows) in enumerate(funnel):
        if not rows:
            remedy = "Relax that setting under [universe]." if at else f"Give at least two full {unit}s."
            raise InputError(f"{notes.name}: no row is left after the step '{step}'. {remedy}")
