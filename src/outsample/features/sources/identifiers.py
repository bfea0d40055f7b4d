"""Which of a source's identifiers stood for each asset at each formation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Ints
from outsample.io import (
    ASSET,
    DATE,
    END,
    FIRM,
    KNOWN,
    START,
    Field,
    Fields,
    Source,
    SourceNotes,
    Table,
    date_fields,
    factorize,
    header_key,
    link_kinds,
    locate,
    no_assets_in_common,
    open_tables,
    positions,
    read_spells,
    reliable_links,
    source_name,
)
from outsample.market import History, spell_periods

_REMEDY = "Use the same identifiers in both, or give a map between them as 'identifiers'."


def by_name(ids: Sequence[str], history: History, label: str) -> Ints:
    """For each cell, the place in `ids` of its own asset, or −1."""
    places = positions(history.assets, ids)
    if (places < 0).all():
        raise no_assets_in_common(label, ids, history.assets, _REMEDY)
    return places[history.asset]


def by_map(
    location: object,
    id_name: str,
    ids: Sequence[str],
    history: History,
    spelling: Source,
    folder: Path,
    notes: SourceNotes,
) -> Ints:
    """For each cell, the place in `ids` that a map with date ranges gives it, or −1."""
    tables = open_tables(location, Source(date_order=spelling.date_order), folder)
    label = source_name(tables)
    names, name_of_cell = labels_by_cell(tables, id_name, history, notes)
    places = positions(names, ids)
    if (places < 0).all():
        raise no_assets_in_common(label, names, ids, f"Its '{id_name}' must match {notes.name}.")
    notes.facts.append(f"Matched to assets through {label}, as it stood at each formation.")
    return places[name_of_cell]


def labels_by_cell(
    tables: Sequence[Table], id_name: str, history: History, notes: SourceNotes
) -> tuple[list[str], Ints]:
    """The values of a dated map's column `id_name`; and for each cell, the place of the one in force, or −1."""
    label = source_name(tables)
    parts = [(table, _fields(table, id_name)) for table in tables]
    links = read_spells(parts)
    has_end_column = "end" in parts[0][1]
    has_ends = has_end_column and links["end"].n_unique() > 1
    is_snapshot = links["start"].n_unique() == 1 and not has_ends
    if is_snapshot:
        links = read_spells(parts, start_of_time=True)
    if is_snapshot or (not has_ends and links["asset"].is_unique().all()):
        notes.warn(
            f"{'it' if label == notes.name else label} has no history, so today's view of it is used for every date. "
            "Nobody had that view at the time."
        )
    links = reliable_links(links)
    # Where spells overlap, the one that began last counts.
    links = links.sort("start", pl.col("id").cast(pl.String))
    first, last = spell_periods(links, history.schedule)
    links = links.with_columns(first=first, last=last)
    if not has_end_column:
        # Each row ends where the next starts. Otherwise a row for every month would cost the square of the months.
        links = links.with_columns(last=(pl.col("first").shift(-1).over("asset") - 1).fill_null(pl.col("last")))
    names, rows = factorize(links["id"])
    asset = locate(links["asset"], history.assets, label)
    cells, spell = history.spells(asset, links["first"].to_numpy(), links["last"].to_numpy())
    latest = np.full(len(history.asset), -1)
    np.maximum.at(latest, cells, spell)
    return names, np.append(rows, -1)[latest]


def _fields(table: Table, id_name: str) -> Fields:
    source = table.named(id_name)
    others = [name for name in ("lpermno", *ASSET, *FIRM) if header_key(name) != header_key(source)]
    fields = {"id": Field(source, "name"), "asset": Field(table.require("asset", *others), "name")}
    fields |= link_kinds(table)
    start = table.find("linkdt", "namedt", *START, *KNOWN, *DATE)
    return fields | date_fields(start=start, end=table.find("linkenddt", "nameendt", *END))
