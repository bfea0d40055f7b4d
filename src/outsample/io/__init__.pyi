from ._cache import CacheEntry
from ._column_store import Column, ColumnStore
from ._holdings import read_holdings
from ._names import factorize, locate, loose_name, no_assets_in_common, positions
from ._notes import SourceNotes, source_name
from ._series import joined_values, long_values, read_return_table
from ._settings import Characteristics, Factors, Location, Returns, Source, is_frame
from ._spells import date_fields, read_spells
from ._units import LooksLikePercent, check_units, marked_as_missing, missing_marks
from .tables.containers import files_in, open_tables
from .tables.grids import is_grid, spells_of_flags, stacked_labels
from .tables.keys import collapse, conflict, date_column
from .tables.spellings import ASSET, DATE, END, FIRM, KNOWN, PERIOD, SECTOR, START
from .tables.table import Field, Fields, Table, header_key, read_all, read_batches
from .vendors.ccm_links import link_kinds, reliable_links
from .vendors.characteristics_layout import ANNUAL_LAG, QUARTERLY_LAG, CharacteristicsLayout
from .vendors.characteristics_registry import open_characteristics, recognise_characteristics
from .vendors.crsp import MISSING_CODES, convert_delistings, delisting_fields
from .vendors.dated_table import read_plain
from .vendors.french import is_french, read_french, vintage
from .vendors.returns_layout import NOTED, SETTLED, UNSETTLED, ReturnsLayout, in_decimals, with_keys
from .vendors.returns_readers import recognise_returns

__all__ = [
    "ANNUAL_LAG",
    "ASSET",
    "DATE",
    "END",
    "FIRM",
    "KNOWN",
    "MISSING_CODES",
    "NOTED",
    "PERIOD",
    "QUARTERLY_LAG",
    "SECTOR",
    "SETTLED",
    "START",
    "UNSETTLED",
    "CacheEntry",
    "Characteristics",
    "CharacteristicsLayout",
    "Column",
    "ColumnStore",
    "Factors",
    "Field",
    "Fields",
    "Location",
    "LooksLikePercent",
    "Returns",
    "ReturnsLayout",
    "Source",
    "SourceNotes",
    "Table",
    "check_units",
    "collapse",
    "conflict",
    "convert_delistings",
    "date_column",
    "date_fields",
    "delisting_fields",
    "factorize",
    "files_in",
    "header_key",
    "in_decimals",
    "is_frame",
    "is_french",
    "is_grid",
    "joined_values",
    "link_kinds",
    "locate",
    "long_values",
    "loose_name",
    "marked_as_missing",
    "missing_marks",
    "no_assets_in_common",
    "open_characteristics",
    "open_tables",
    "positions",
    "read_all",
    "read_batches",
    "read_french",
    "read_holdings",
    "read_plain",
    "read_return_table",
    "read_spells",
    "recognise_characteristics",
    "recognise_returns",
    "reliable_links",
    "source_name",
    "spells_of_flags",
    "stacked_labels",
    "vintage",
    "with_keys",
]
