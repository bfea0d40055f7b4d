"""From what a study names (a file, folder, glob or frame) to the tables in it."""

import csv
import glob
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl

from outsample._core.errors import InputError, suggest
from outsample._core.manifest import results_below
from outsample.io._settings import Source, check_location
from outsample.io.tables.frames import FrameTable
from outsample.io.tables.table import Table
from outsample.io.tables.text import TextTable

MOST_FILES = 200_000
MOST_BYTES = 200 * 10**9
MOST_COLUMNS = 200_000
# Spreadsheets, Stata, SAS and JSON are read whole, so they must fit in memory.
MOST_WHOLE_BYTES = 8 * 10**9

_TEXT = {".csv", ".tsv", ".txt", ".tab"}
_PARQUET = {".parquet", ".pq"}
_SPREADSHEET = {".xlsx", ".xlsm", ".xls", ".ods"}
_STATISTICAL = {".dta", ".sas7bdat", ".xpt"}
_READABLE = _TEXT | _PARQUET | _SPREADSHEET | _STATISTICAL | {".gz", ".zip", ".json"}

_Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def open_tables(given: Any, source: Source, folder: Path) -> list[Table]:
    """The tables in `given`, with paths taken from `folder`. `source` says how cells are spelled."""
    if isinstance(given, list | tuple):
        return [table for item in given for table in open_tables(item, source, folder)]
    if not isinstance(given, str | PurePath):
        return [_open_in_memory(given, source)]
    tables = [table for path in _find_files(given, folder) for table in _open_file(path, source)]
    for table in tables:
        if len(table.columns) > MOST_COLUMNS:
            raise table.fail(f"it has more than {MOST_COLUMNS:,} columns. Use the long layout.")
    return tables


def files_in(given: Any, folder: Path) -> list[Path]:
    """Every file that a location, or any nesting of locations, names. Frames name none."""
    if isinstance(given, list | tuple):
        return [file for item in given for file in files_in(item, folder)]
    return _find_files(given, folder) if isinstance(given, str | PurePath) else []


def _open_in_memory(given: Any, source: Source) -> Table:
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return FrameTable("a polars frame", given.lazy(), source)
    try:
        check_location(given)
    except ValueError as error:
        raise InputError(f"The table cannot be read: {error}") from None
    from outsample.io.tables.from_pandas import open_pandas

    return open_pandas(given, source)


def _without_results(files: list[Path], folder: Path) -> list[Path]:
    """A study may lie in the folder of its data, and write its results there."""
    results = results_below(folder)
    return [file for file in files if file not in results] or files


def _find_files(given: str | PurePath, folder: Path) -> list[Path]:
    path = folder / Path(given).expanduser()
    if path.is_dir():
        files = _without_results([file for file in path.rglob("*") if _is_data(file.relative_to(path))], path)
    elif path.exists():
        files = [path]
    else:
        pattern = str(Path(given).expanduser())
        matches = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
        files = [folder / match for match in matches]
        if "**" in pattern:
            files = _without_results(files, folder / pattern.partition("**")[0])
    files = sorted(file for file in files if file.is_file())
    if not files:
        raise InputError(f"{path}: {_why_no_files(path)}")
    if len(files) > MOST_FILES or sum(file.stat().st_size for file in files) > MOST_BYTES:
        raise InputError(
            f"{path}: over the limit of {MOST_FILES:,} files or {MOST_BYTES // 10**9} GB for one "
            "source. Export fewer years, names or columns."
        )
    return files


def _why_no_files(path: Path) -> str:
    if path.is_dir():
        return "the folder holds no data files. Name the folder that does."
    neighbours = [file.name for file in path.parent.glob("*") if _is_data(PurePath(file.name))]
    hint = suggest(path.name, neighbours) if neighbours else "Check the path."
    return f"there is no such file. {hint}"


def _is_data(path: PurePath) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    return path.suffix.lower() in _READABLE and not hidden and path.stem.lower() != "readme"


def _open_file(path: Path, source: Source) -> list[Table]:
    label = str(path)
    suffix = path.suffix.lower()
    if suffix in _PARQUET:
        return [FrameTable(label, pl.scan_parquet(path, glob=False), source)]
    if suffix == ".json":
        raise InputError(f"{label}: JSON is read only as SEC companyfacts. Export a table as CSV.")
    if suffix == ".zip":
        return _open_archive(path, source)
    opener: Any = partial(gzip.open if suffix == ".gz" else open, path, "rb")
    return [_open_stream(label, opener, path.stat().st_size, source)]


def _open_archive(path: Path, source: Source) -> list[Table]:
    with _reading(str(path), partial(nullcontext, path)):
        archive = zipfile.ZipFile(path)  # Stays open for as long as its tables live.
    members = {member.filename: member for member in archive.infolist()}
    names = sorted(name for name in members if _is_data(PurePath(name)))
    if not names:
        raise InputError(f"{path}: the archive holds no data files. Name one that does.")
    return [
        _open_stream(f"{path}/{name}", partial(archive.open, name), members[name].file_size, source) for name in names
    ]


@contextmanager
def _reading(label: str, opener: Callable[[], Any]) -> Iterator[Any]:
    """Open a stream, and report any failure to read it as the file's fault."""
    try:
        with opener() as stream:
            yield stream
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{label}: it cannot be read ({error}). Export it again.") from None


def _open_stream(label: str, opener: _Opener, size: int, source: Source) -> Table:
    suffix = PurePath(label.lower().removesuffix(".gz")).suffix
    read_whole = suffix in _PARQUET | _SPREADSHEET | _STATISTICAL
    if size > (MOST_WHOLE_BYTES if read_whole else MOST_BYTES):
        raise InputError(f"{label}: {size / 1e9:.0f} GB is over the limit. Export it as Parquet.")
    if not read_whole:
        return TextTable(label, partial(_reading, label, opener), source)
    with _reading(label, opener) as stream:
        content = io.BytesIO(stream.read())
    if suffix in _PARQUET:
        return FrameTable(label, pl.scan_parquet(content), source)
    try:
        converted = _first_sheet(content) if suffix in _SPREADSHEET else _stata_or_sas(content, suffix)
    except Exception as error:  # Each of these libraries has its own ways of failing.
        raise InputError(f"{label}: it cannot be read ({error}). Export it again.") from None
    if isinstance(converted, bytes):
        return TextTable(label, partial(io.BytesIO, converted), source)
    return FrameTable(label, converted.lazy(), source)


def _first_sheet(content: IO[bytes]) -> bytes:
    """The first sheet that holds a table, as CSV, so that titles are found in the same way."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(content)
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    text = io.StringIO()
    rows = next((sheet.to_python() for sheet in sheets if sheet.width > 1), [])
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _stata_or_sas(content: IO[bytes], suffix: str) -> pl.DataFrame:
    import pandas as pd

    from outsample.io.tables.from_pandas import to_polars

    if suffix == ".dta":
        return to_polars(pd.read_stata(content, convert_categoricals=False))
    kind: Any = "xport" if suffix == ".xpt" else "sas7bdat"
    return to_polars(pd.read_sas(content, format=kind, encoding="latin-1"))
