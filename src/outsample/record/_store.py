"""Stored runs: a JSON file and Parquet tables, written once and never changed."""

import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from pydantic import ConfigDict, TypeAdapter, ValidationError

from outsample._core.errors import InputError
from outsample._core.folders import home_folder, staged
from outsample._core.parquet import write_parquet
from outsample._core.version import METHOD, build

FORMAT = 1
_Record = TypeVar("_Record")


@dataclass(frozen=True)
class Stored:
    """A stored run as plain values and tables, which any later outsample can open."""

    folder: Path
    build: str
    method: int
    content: dict[str, Any]


def stored_folder(tag: str, kind: str, by_build: str | None = None) -> Path:
    """Each table is a Parquet file there, named by its dotted place in the record."""
    return home_folder() / "runs" / tag / f"{kind}-{by_build or build()}"


def store(tag: str, kind: str, record: Any) -> Path:
    """Keep a dataclass of values, tables and other dataclasses, unless this build already has."""
    folder = stored_folder(tag, kind)
    if folder.exists():
        return folder
    with staged(folder, replace=False) as draft:
        draft.mkdir()

        def plain(value: Any, name: str) -> Any:
            if isinstance(value, pl.DataFrame):
                write_parquet(value, draft / f"{name}.parquet")
                return {"$table": name}
            if dataclasses.is_dataclass(value):
                fields = (field.name for field in dataclasses.fields(value))
                return {key: plain(getattr(value, key), f"{name}.{key}".lstrip(".")) for key in fields}
            if isinstance(value, list):
                return [plain(item, f"{name}.{place}") for place, item in enumerate(value)]
            return value

        document = {"format": FORMAT, "build": build(), "method": METHOD, "content": plain(record, "")}
        (draft / "record.json").write_text(json.dumps(document, indent=1), "utf-8")
    return folder


def load(tag: str, kind: str, shape: type[_Record], by_build: str | None = None) -> _Record | None:
    """What a build, by default this one, handed to `store`. None if it stored nothing, or another shape."""
    folder = stored_folder(tag, kind, by_build)
    if not folder.exists():
        return None
    adapter = TypeAdapter(list[shape], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[valid-type]
    try:
        record: _Record = adapter.validate_python([_open(folder).content])[0]
    except ValidationError:
        return None
    return record


def every_stored(tag: str, kind: str) -> Iterator[Stored]:
    """By whichever build, the oldest first."""
    folders = (home_folder() / "runs" / tag).glob(f"{kind}-*")
    return map(_open, sorted(folders, key=lambda folder: folder.stat().st_mtime_ns))


def find_stored(tag: str, kind: str) -> Stored:
    """The first numbers that any build stored under a tag by today's method; failing that, the latest by another."""
    stored = None
    for stored in every_stored(tag, kind):
        if stored.method == METHOD:
            break
    if stored is None:
        raise InputError(
            f"The numbers of {tag} are not stored on this machine. Run its study here first, with no other variants."
        )
    return stored


def _open(folder: Path) -> Stored:
    def with_tables(value: dict[str, Any]) -> Any:
        return pl.read_parquet(folder / f"{value['$table']}.parquet", glob=False) if "$table" in value else value

    try:
        text = (folder / "record.json").read_text("utf-8")
        version = json.loads(text)["format"]
        if version == FORMAT:
            document = json.loads(text, object_hook=with_tables)
            return Stored(folder, document["build"], document.get("method", 1), document["content"])
    except (OSError, ValueError, KeyError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{folder}: the stored run is damaged ({error}). Move it away, and run again.") from None
    raise InputError(f"{folder}: the stored run has format {version}, from a newer outsample. Upgrade outsample.")
