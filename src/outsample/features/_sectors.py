"""Each asset's sector at each formation."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from outsample._core.arrays import Ints
from outsample._core.errors import InputError, counted
from outsample.features.sources.identifiers import labels_by_cell
from outsample.io import SECTOR, SourceNotes, is_grid, open_tables, source_name, stacked_labels
from outsample.market import Formations, Universe

MOST_SECTORS = 500
NO_SECTOR = "(no sector)"


@dataclass(frozen=True)
class Sectors:
    rows: Formations
    names: list[str]
    code: Ints
    """For each row, its place in `names`."""

    @cached_property
    def groups(self) -> Ints:
        """A number for each formation and sector."""
        return self.rows.formation * len(self.names) + self.code


def read_sectors(settings: Universe, rows: Formations, folder: Path) -> tuple[Sectors, SourceNotes]:
    tables = open_tables(settings.sectors, settings, folder)
    if tables[0].role("sector", *SECTOR) is None and all(map(is_grid, tables)):
        tables = [stacked_labels(table, "sector") for table in tables]
    notes = SourceNotes("sectors", source_name(tables), "sectors")
    column = tables[0].require("sector", *SECTOR)
    labels, label_of_cell = labels_by_cell(tables, column, rows.history, notes)
    label = rows.by_row(label_of_cell)
    label[label < 0] = len(labels)
    counts = np.bincount(label, minlength=len(labels) + 1)
    unlabelled = int(counts[-1])
    # Only those in use, so that a sector that appears later changes nothing.
    names = [name for name, count in zip([*labels, NO_SECTOR], counts, strict=True) if count]
    if unlabelled == len(label):
        raise InputError(f"{notes.name}: no asset has a sector at any formation before the holdout. Check its dates.")
    if len(names) > MOST_SECTORS:
        raise InputError(
            f"{notes.name}: it has {len(names):,} sectors, and at most {MOST_SECTORS} are allowed. Give broader ones."
        )
    notes.facts.append(f"{counted(int(np.count_nonzero(counts[:-1])), 'sector')}, from the column '{column}'.")
    if unlabelled:
        notes.warn(f"it gives no sector to {counted(unlabelled, 'row')}, which count as a sector of their own.")
    return Sectors(rows, names, ((counts > 0).cumsum() - 1)[label]), notes
