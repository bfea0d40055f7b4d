"""Which of a source's identifiers stood for each asset at each formation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from outsample._core.arrays import Ints
from outsample.data._audit import Reading, source_name
from outsample.data._files import Field, Fields, Table, header_key, open_tables
from outsample.data._history import History
from outsample.data._names import factorize, locate, no_assets_in_common, positions
from outsample.data._settings import Source
from outsample.data._signals.plain import FIRM, KNOWN
from outsample.data._spellings import ASSET, DATE, END, START
from outsample.data._spells import date_fields, read_spells

_CCM_SCREENS = {"linktype": ["LC", "LU"], "linkprim": ["P", "C"]}
_REMEDY = "Use the same identifiers in both, or give a map between them as 'identifiers'."


def by_name(ids: Sequence[str], history: History, label: str) -> Ints:
    """For each cell, the place in `ids` of its own asset, or −1."""
    found = positions(history.assets, ids)
    if (found < 0).all():
        raise no_assets_in_common(label, ids, history.assets, _REMEDY)
    return found[history.asset]


def by_map(
    location: object,
    id_name: str,
    ids: Sequence[str],
    history: History,
    spelling: Source,
    folder: Path,
    reading: Reading,
) -> Ints:
    """For each cell, the place in `ids` that a map with date ranges gives it, or −1."""
    tables = open_tables(location, Source(date_order=spelling.date_order), folder)
    label, parts = source_name(tables), [(table, _fields(table, id_name)) for table in tables]
    links = read_spells(parts)
    if links["start"].n_unique() == 1 and tables[0].find(*START, "linkdt") is None:
        links = read_spells(parts, start_of_time=True)
        reading.warn(f"{label} has no history, so today's view of it is used for every date.")
    for key, kept in _CCM_SCREENS.items():
        if key in links.columns:
            links = links.filter(pl.col(key).cast(pl.String).str.to_uppercase().is_in(kept))
    # Where spells overlap, the one that began last is written last and stands.
    links = links.sort("start", pl.col("id").cast(pl.String))
    names, rows = factorize(links["id"])
    found = positions(names, ids)
    if (found < 0).all():
        raise no_assets_in_common(label, names, ids, f"Its '{id_name}' must match {reading.name}.")
    asset = locate(links["asset"], history.assets, label)
    cells, spell = history.spells(asset, links["first"].to_numpy(), links["last"].to_numpy())
    latest = np.full(len(history.asset), -1)
    np.maximum.at(latest, cells, spell)
    reading.facts.append(f"Matched to assets through {label}, as it stood at each formation.")
    return np.append(found[rows], -1)[latest]


def _fields(table: Table, id_name: str) -> Fields:
    source = table.named(id_name)
    others = [name for name in ("lpermno", *ASSET, *FIRM) if header_key(name) != header_key(source)]
    fields = {"id": Field(source, "name"), "asset": Field(table.require("asset", *others), "name")}
    fields |= {key: Field(table.named(key), "name") for key in _CCM_SCREENS if table.has(key)}
    start = table.find("linkdt", "namedt", *START, *KNOWN, *DATE)
    return fields | date_fields(start=start, end=table.find("linkenddt", "nameendt", *END))
