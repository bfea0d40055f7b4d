"""The firm-level signals of Chen and Zimmermann's Open Source Asset Pricing."""

from dataclasses import replace

from outsample.io._settings import Characteristics
from outsample.io.tables.spellings import KNOWN, PERIOD
from outsample.io.tables.table import Table
from outsample.io.vendors.characteristics_layout import CharacteristicsLayout
from outsample.io.vendors.dated_table import read_plain


def read_open_source_asset_pricing(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    has_other_dates = settings.known or table.find(*KNOWN, *PERIOD)
    if not table.has("permno", "yyyymm") or has_other_dates:
        return None
    return replace(read_plain(table, settings), name="Open Source Asset Pricing", known=table.named("yyyymm"))
