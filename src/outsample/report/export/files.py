"""Writing results, so that they appear whole, harm no other file, and users' text stays text."""

import json
import math
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from outsample._core.errors import InputError
from outsample._core.folders import locked, nearest_folder, scratch_in, uninterrupted
from outsample._core.manifest import MANIFEST, Manifest, content_hash, is_ours, note_as_ours
from outsample._core.parquet import write_parquet

Content = str | bytes | pl.DataFrame | Path
"""Text, bytes, a table, or a file to copy."""

_FORMULA = r"^([=+\-@\t\r])"


def plain(value: Any) -> Any:
    """The value as JSON has it: NaN is null and a date is text."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def as_json(summary: Mapping[str, Any]) -> str:
    return json.dumps(summary, indent=2) + "\n"


def publish(
    folder: Path,
    files: Mapping[str, Content],
    inputs: Collection[Path] = (),
    kept: Collection[str] = (),
    whole: bool = True,
) -> None:
    """Write a result: all of `files` or none, in place of the result that the folder held.

    Only files that outsample wrote, and nobody has changed since, are replaced or removed, and
    never one of the `inputs`. Those that are `kept` outlast later results. Unless the files are the
    `whole` result, the folder's others stay.
    """
    with _drafted(files, folder) as draft, uninterrupted():
        hashes = {name: content_hash(draft / name) for name in files}
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            before = Manifest.of(folder)
            for name, new in hashes.items():
                refuse_to_replace(folder / name, new, inputs, before.hashes(name))
            after = Manifest({} if whole else dict(before.results), dict(before.kept))
            for name, new in hashes.items():
                listed = after.kept if name in kept else after.results
                listed[name] = [new]
            # A kill at any step leaves only files that the manifest knows, and never old ones beside new.
            _write_manifest(before.joined(after), folder, draft)
            if whole and hashes.get("summary.json") not in before.hashes("summary.json"):
                _remove(folder / "paper", Manifest.of(folder / "paper"), inputs, manifest_too=True)
            if whole:
                changed = {name: old for name, old in before.results.items() if hashes.get(name) not in old}
                _remove(folder, Manifest(changed), inputs)
            for name in sorted(files, key=lambda name: name == "summary.json"):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).replace(folder / name)
            _write_manifest(after, folder, draft)


def publish_file(path: Path, content: Content, inputs: Collection[Path] = (), force: bool = False) -> None:
    """Write one file in a folder of the user's. Without `force`, it replaces only what outsample wrote there."""
    with _drafted({path.name: content}, path.parent) as draft:
        if not force:
            refuse_to_replace(path, content_hash(draft / path.name), inputs)
        path.parent.mkdir(parents=True, exist_ok=True)
        (draft / path.name).replace(path)
    if not force:
        note_as_ours(path)


@contextmanager
def _drafted(files: Mapping[str, Content], folder: Path) -> Iterator[Path]:
    """The files, on the disk of `folder`. They are made elsewhere, so that a kill meanwhile leaves nothing there."""
    nearest = nearest_folder(folder)
    with scratch_in(Path(tempfile.gettempdir())) as elsewhere:
        for name, content in files.items():
            path = elsewhere / "draft" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_text(content, "utf-8")
            elif isinstance(content, bytes):
                path.write_bytes(content)
            elif isinstance(content, Path):
                shutil.copyfile(content, path)
            elif path.suffix.lower() == ".parquet":
                write_parquet(content, path)
            else:
                _write_csv(content, path)
        with scratch_in(nearest) as beside:
            yield Path(shutil.move(elsewhere / "draft", beside))


def refuse_to_replace(file: Path, new: str = "", inputs: Collection[Path] = (), listed: Collection[str] = ()) -> None:
    """Unless it is outsample's own, or has the `new` hash already. `listed` are those of its folder's manifest."""
    if file.resolve() in inputs:
        raise InputError(f"{file} is one of the study's own files. Write the results elsewhere.")
    if not os.path.lexists(file) or (file.is_file() and not file.is_symlink() and content_hash(file) in (new, *listed)):
        return
    if not is_ours(file):
        raise InputError(
            f"{file} would be overwritten, and outsample did not write it, or it has been changed since. Nothing was "
            "written. Move it away, or write the results elsewhere."
        )


def _write_manifest(manifest: Manifest, folder: Path, draft: Path) -> None:
    (draft / MANIFEST).write_text(manifest.text(), "utf-8")
    (draft / MANIFEST).replace(folder / MANIFEST)


def _remove(folder: Path, manifest: Manifest, inputs: Collection[Path], manifest_too: bool = False) -> None:
    """An earlier result's files, but for any that somebody has changed, and then the folders that are left empty."""
    files = [folder / name for name in manifest.results]
    for file, hashes in zip(files, manifest.results.values(), strict=True):
        if file.is_file() and not file.is_symlink() and file.resolve() not in inputs and content_hash(file) in hashes:
            file.unlink()
    if manifest_too and files:
        (folder / MANIFEST).unlink(missing_ok=True)
    emptied = {file.parent for file in files} - {folder}
    if manifest_too and files:
        emptied.add(folder)
    for subfolder in sorted(emptied, reverse=True):
        with suppress(OSError):
            subfolder.rmdir()


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: a table is written as .csv or .parquet. End the name with one of them.")


def _write_csv(table: pl.DataFrame, path: Path) -> None:
    table = table.with_columns(_as_text(pl.selectors.string()))
    table.columns = pl.select(_as_text(pl.lit(pl.Series(table.columns)))).to_series().to_list()
    table.write_csv(path)


def _as_text(cells: pl.Expr) -> pl.Expr:
    """A spreadsheet would run a cell that begins like a formula. An apostrophe keeps it text."""
    is_number = cells.cast(pl.Float64, strict=False).is_finite()
    return pl.when(is_number).then(cells).otherwise(cells.str.replace(_FORMULA, "'$1"))
