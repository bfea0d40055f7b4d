"""Compounding each delisting return into its month, exactly once."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Flags, Floats, Ints, or_zero
from outsample._core.dates import Span, month_label, month_of
from outsample._core.errors import InputError, counted
from outsample.io import (
    MISSING_CODES,
    NOTED,
    SETTLED,
    UNSETTLED,
    Returns,
    ReturnsLayout,
    Source,
    SourceNotes,
    collapse,
    conflict,
    convert_delistings,
    delisting_fields,
    in_decimals,
    locate,
    open_tables,
    read_all,
    source_name,
    with_keys,
)
from outsample.market._history import History

_FEWEST_LOSSES, _STRAY_SHARE, _LARGEST_USUAL_GAIN = 3, 0.02, 2.0


class DelistingFile:
    """Delistings that are listed beside the returns."""

    def __init__(self, settings: Returns, folder: Path) -> None:
        spelling = Source(date_order=settings.date_order, decimal=settings.decimal)
        tables = open_tables(settings.delistings, spelling, folder)
        rows = convert_delistings(
            in_decimals(read_all((table, delisting_fields(table)) for table in tables), settings.units)
        )
        rows = with_keys(rows, tables[0])
        self._rows = rows.with_columns(month=month_of(rows["day"].to_physical().to_numpy()))
        self._name, self._units = source_name(tables), settings.units

    def among(self, assets: list[str], months: Span, notes: SourceNotes) -> pl.DataFrame:
        """Those of `assets` inside `months`: `asset` (its place), `month`, `stated` return, `state`, and the `file`."""
        rows = self._rows.filter(pl.col("month").is_between(*months))
        self._check_units(rows["dlret"].to_numpy())
        rows = collapse(rows.drop("dlret"), ["asset", "month"], self._name)
        rows = rows.select(
            "month",
            asset=pl.Series(locate(rows["asset"], assets, self._name) if rows.height else [], dtype=pl.Int32),
            stated="delisting_ret",
            state="delisting",
            file=pl.lit(self._name),
        ).filter(pl.col("asset") >= 0)
        notes.facts.append(f"{self._name} has {counted(rows.height, 'delisting')} of these assets in these months.")
        return rows

    def _check_units(self, returns: Floats) -> None:
        """Delisting returns have no typical size, but some are heavy losses and none passes −100%."""
        stated = returns[np.isfinite(returns) & (returns != 0) & ~np.isin(returns, MISSING_CODES)]
        if self._units == "percent":
            wrong = (stated < 0).sum() >= _FEWEST_LOSSES and stated.min() >= -0.01
        else:
            wrong = len(stated) > 0 and ((stated < -1).mean() > _STRAY_SHARE or np.median(stated) > _LARGEST_USUAL_GAIN)
        if wrong:
            raise InputError(
                f"{self._name}: its returns seem to be in {'decimals' if self._units == 'percent' else 'percent'}, and "
                f'the study\'s are read with units = "{self._units}". Give both files in the same units.'
            )


def settled(history: History, listed: pl.DataFrame, layout: ReturnsLayout, notes: SourceNotes) -> History:
    """With its own delisting returns, and those `listed` beside it, folded into `ret`."""
    fields = history.fields
    held = {key: fields.pop(key) for key in ("delisting", "delisting_ret") if key in fields}
    if layout.holds_delistings and "delisting" not in held:
        history = replace(history, delisted=history.edges[1:] - 1)  # No flag says otherwise.
    if not held and listed.is_empty():
        return history
    cells = np.flatnonzero(~np.isnan(held.get("delisting", np.empty(0))))
    if listed.height:
        beside = history.cell(listed["asset"].to_numpy(), listed["month"].to_numpy())
        cells = np.union1d(cells, beside)
        fields["closes"][beside] = or_zero(fields["closes"][beside])
    state, payoff = (
        held[key][cells] if key in held else np.full(len(cells), np.nan) for key in ("delisting", "delisting_ret")
    )
    if not layout.holds_delistings:
        own = _is_paid(state)
        _check_held(history, cells[own], payoff[own], notes.name)
    if listed.height:
        _add_listed(history, cells, state, payoff, listed, layout, notes.name)
    notes.facts.append(
        f"{counted(int(_is_paid(state).sum()), 'delisting')} with a return, and "
        f"{(state == UNSETTLED).sum():,} without one, for which none is invented."
    )
    fields["closes"][cells[state == SETTLED]] = 0  # An asset that has paid out has no close to buy at.
    # A return that equals the payoff is the payoff, put there by someone's earlier script.
    apart = ~np.isnan(payoff) & (fields["ret"][cells] != payoff)
    paid, payoff, ret = cells[apart], payoff[apart], fields["ret"][cells[apart]]
    fields["ret"][paid] = np.where(np.isnan(ret), payoff, (1 + ret) * (1 + payoff) - 1)
    return replace(history, paid=paid, payoffs=payoff, delisted=np.union1d(history.delisted, cells[_is_paid(state)]))


def _is_paid(state: Floats) -> Flags:
    return np.isin(state, (SETTLED, NOTED))


def _check_held(history: History, cells: Ints, payoff: Floats, label: str) -> None:
    """The delisting returns that came in the same rows as the others."""
    faults = {
        "and again a month later, as after a join on the asset alone. Remove that column, and name the file it came "
        "from as 'delistings'.": history.running(cells),
        'that is under −100%. Leave a missing return empty, or set units = "percent".': cells[payoff < -1],
    }
    for fault, found in faults.items():
        if len(found):
            asset, month = history.assets[history.asset[found[0]]], month_label(history.month[found[0]])
            raise InputError(f"{label}: {asset} has a delisting return in {month} {fault}")


def _add_listed(
    history: History,
    cells: Ints,
    state: Floats,
    payoff: Floats,
    listed: pl.DataFrame,
    layout: ReturnsLayout,
    label: str,
) -> None:
    """Puts into the `state` and `payoff` of `cells` what the history does not hold already."""
    asset, stated = listed["asset"].to_numpy(), listed["stated"].to_numpy()
    at = cells.searchsorted(history.cell(asset, listed["month"].to_numpy()))
    if len(clash := np.flatnonzero(np.abs(stated - payoff[at]) > 1e-5)):
        pair = {
            "asset": [history.assets[asset[clash[0]]]] * 2,
            "delisting return": [payoff[at[clash[0]]], stated[clash[0]]],
        }
        raise conflict(f"{label} and {listed['file'][0]}", pl.DataFrame(pair))
    has_paid = history.asset_of(cells[_is_paid(state)])
    wanted = state[at] == UNSETTLED if layout.holds_delistings else ~np.isin(asset, has_paid)
    payoff[at[wanted]], state[at[wanted]] = stated[wanted], listed["state"].to_numpy()[wanted]
