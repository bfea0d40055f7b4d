"""Which names are hard to borrow, and at what fee."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from outsample._core.arrays import Floats
from outsample.features._columns import PanelContext
from outsample.features.sources.read import read_source
from outsample.io import Characteristics, Source, SourceNotes, open_tables
from outsample.market import Formations, TradableUniverse

_LARGEST_USUAL_FEE = 1.5


def read_borrow(location: Any, context: PanelContext) -> tuple[dict[str, Floats], SourceNotes]:
    """`hard_to_borrow` and the yearly `borrow_fee` for each row of the panel, dated as any table is."""
    table = open_tables(location, Source(), context.folder)[0]
    flag = table.find("hard_to_borrow", "htb")
    in_bps = table.find("fee_bps", "borrow_fee_bps", "borrow_bps")
    fee = in_bps or table.find("fee", "borrow_fee", "borrow")
    if flag is None and fee is None:
        raise table.fail("no column says what is hard to borrow. Add hard_to_borrow (1 or 0), and a yearly fee.")
    names = [name for name in (flag, fee) if name]
    source, _, notes = read_source(Characteristics(path=location, use=names), context)
    columns = {name: values[:] for name, values in source.values.items()}
    if list(columns) != names:
        raise table.fail("hard_to_borrow must be 1 or 0, and the fee a number. Correct those columns.")
    fees = np.full(len(context.rows), np.nan)
    if fee:
        fees = columns[fee] / (10_000 if in_bps else 1)
    if (fees < 0).any():
        raise table.fail("a borrow fee is negative. Give the yearly cost of a short, as 0.03 for 3%.")
    if (fees > 0).any() and np.median(fees[fees > 0]) > _LARGEST_USUAL_FEE:
        raise table.fail("the typical fee is over 150% a year, so these look like percent. Give decimals, or fee_bps.")
    hard = columns[flag] > 0 if flag else fees > 0
    return {"hard_to_borrow": hard.astype(np.float32), "borrow_fee": fees}, replace(notes, role="borrow")


def yearly_borrow_fees(location: Any, universe: TradableUniverse, folder: Path) -> tuple[Floats, SourceNotes]:
    """By cell of the universe's history, as known at its close: zero for a name that is easy to borrow.

    The fee is NaN for a name that is hard to borrow and has none.
    """
    rows = Formations.of(universe.history, universe.history.has_close)
    context = PanelContext.of(universe, rows, folder)
    borrow, notes = read_borrow(location, context)
    return rows.by_cell(np.where(borrow["hard_to_borrow"] == 1, borrow["borrow_fee"], 0.0), missing=0.0), notes
