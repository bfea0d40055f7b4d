"""From files and frames to typed columns. Nothing here knows what a column means."""

from outsample.io.tables.containers import files_in, open_tables
from outsample.io.tables.table import Field, Fields, Table, header_key, read_all, read_batches

__all__ = ["Field", "Fields", "Table", "files_in", "header_key", "open_tables", "read_all", "read_batches"]
