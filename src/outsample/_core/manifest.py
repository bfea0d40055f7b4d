"""Knowing which files outsample wrote, so that it never replaces or removes any other."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import xxhash

from outsample._core.folders import home_folder

MANIFEST = ".outsample.json"
_FORMAT = 1
# Version 0.1.0 kept no manifest. These are the files that came with each kind of report, by its title.
_CAME_WITH = {
    "Walk-forward report": r"(forecasts|coefficients|returns)\.parquet|signal_table\.csv",
    "The holdout, revealed": r"(forecasts|coefficients|returns|paths)\.parquet|signal_table\.csv",
    "Backtest": r"(returns|paths)\.parquet",
    "One signal": r"(signal|raw)\.csv",
    "Explanation": r"(rows|values|names|months)\.csv",
    "Forecast": r"forecast\.(csv|parquet)",
    "Scores": r"scores\.csv",
    "Revenue field": r"revenue\.csv",
    "Pre-registered experiment": r"summary\.md",
}
_WRITTEN_TOGETHER_SECONDS = 10


def content_hash(file: Path) -> str:
    state = xxhash.xxh3_128()
    with file.open("rb") as handle:
        while block := handle.read(1 << 20):
            state.update(block)
    return state.hexdigest()


@dataclass
class Manifest:
    """Of one folder: by relative path, the hashes that each file may have. There are two while one is replaced."""

    results: dict[str, list[str]] = field(default_factory=dict)
    """They go when the next result comes."""
    kept: dict[str, list[str]] = field(default_factory=dict)
    """They may be written again, but stay otherwise, as the demo's data do."""

    @classmethod
    def of(cls, folder: Path) -> "Manifest":
        """Empty if it cannot be read, which makes every file somebody else's."""
        try:
            stored = json.loads((folder / MANIFEST).read_text("utf-8"))
            lists = [dict(stored[key]) for key in ("results", "kept")]
        except FileNotFoundError:
            return cls({name: [content_hash(folder / name)] for name in _written_by_the_first_version(folder)})
        except (OSError, ValueError, KeyError, TypeError):
            return cls()
        # A manifest that came with a folder from elsewhere must not reach outside it.
        return cls(*({name: listed[name] for name in listed if _is_inside(folder, name)} for listed in lists))

    def text(self) -> str:
        return json.dumps({"version": _FORMAT, "results": self.results, "kept": self.kept}, indent=1, sort_keys=True)

    def hashes(self, name: str) -> list[str]:
        return [*self.results.get(name, ()), *self.kept.get(name, ())]

    def joined(self, other: "Manifest") -> "Manifest":
        def both(ours: dict[str, list[str]], theirs: dict[str, list[str]]) -> dict[str, list[str]]:
            return {name: [*ours.get(name, ()), *theirs.get(name, ())] for name in ours | theirs}

        return Manifest(both(self.results, other.results), both(self.kept, other.kept))


def _is_inside(folder: Path, name: str) -> bool:
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())


def _written_by_the_first_version(folder: Path) -> Iterator[str]:
    """Known by a page that is plainly outsample's, the names that come with it, and their time."""

    def text(name: str) -> str:
        with suppress(OSError):
            return (folder / name).read_text("utf-8", "replace")
        return ""

    def beside(page: str, names: str, seconds: float = _WRITTEN_TOGETHER_SECONDS) -> Iterator[str]:
        written = (folder / page).stat().st_mtime
        for file in (*folder.glob("*"), *folder.glob("*/*")):
            name = file.relative_to(folder).as_posix()
            if re.fullmatch(names, name) and file.is_file() and abs(file.stat().st_mtime - written) < seconds:
                yield name

    report = text("report.html")
    if "<footer>outsample 0.1.0" in report:
        tables = [names for title, names in _CAME_WITH.items() if f"<title>{title} · outsample</title>" in report]
        yield from beside("report.html", "|".join([r"report\.html|summary\.json", *tables]))
    paper = text("all.tex")
    if r"\usepackage[a4paper,margin=15mm]{geometry}" in paper:
        methods = [r"methods\.(txt|tex)"] if r"\input{methods}" in paper else []
        parts = [rf"{re.escape(stem)}\.(csv|tex|pdf|svg)" for stem in re.findall(r"{((?:tables|figures)/\w+)", paper)]
        yield from beside("all.tex", "|".join([r"all\.tex", *methods, *parts]))
    if '"memo_sha256"' in text("cells/A.json"):
        yield from beside("cells/A.json", r"cells/[A-Z]+\.json", math.inf)


def is_ours(file: Path) -> bool:
    """Whether outsample wrote exactly these bytes here, as the folders above it or the user's home have noted."""
    if file.is_symlink() or not file.is_file():
        return False
    file_hash = content_hash(file)
    file = file.resolve()
    for folder in file.parents:
        if (folder / MANIFEST).is_file() and file_hash in Manifest.of(folder).hashes(
            file.relative_to(folder).as_posix()
        ):
            return True
    with suppress(OSError):
        return _note_of(file).read_text() == file_hash
    return False


def note_as_ours(file: Path) -> None:
    """For a single file in a folder of the user's, which a manifest would only litter."""
    with suppress(OSError):
        note = _note_of(file.resolve())
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(content_hash(file))


def _note_of(file: Path) -> Path:
    return home_folder() / "written" / xxhash.xxh3_128_hexdigest(bytes(file))


def results_below(folder: Path) -> set[Path]:
    """The files in and under a folder that are results, and so no input."""
    listed = {note.parent / name for note in folder.rglob(MANIFEST) for name in Manifest.of(note.parent).results}
    return listed | set(folder.glob(f"**/runs/{'[0-9a-f]' * 12}/**/*"))
