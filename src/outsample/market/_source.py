"""The returns of a study, parsed at most once, and cached up to its holdout."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from outsample._core.dates import Span, month_end
from outsample._core.errors import InputError
from outsample._core.threads import in_threads
from outsample.io import CacheEntry, Column, Returns, SourceNotes
from outsample.market._history import History
from outsample.market._periods import Histories, build_histories, schedules_needed
from outsample.market.bars.bars import Bars, Conventions, LazyParts
from outsample.market.bars.delistings import Delistings
from outsample.market.bars.parse import ParsedReturns, parse_returns
from outsample.market.bars.parts import Part
from outsample.market.bars.read import ReadBars, read_bars
from outsample.schedule import BarCalendar, Every, ScheduleSettings

Stored: TypeAlias = tuple[Mapping[str, Column], dict[str, Any]]
_HISTORY_ARRAYS = ("first", "edges", "delisted")


@dataclass(frozen=True)
class ReadReturns:
    bars: Bars
    histories: Histories
    notes: SourceNotes
    rows: int
    keep: Callable[[], None]
    """Caches what was parsed. To be called once it is certain that no month in it is sealed."""


class ReturnsSource:
    """It remembers its parse, so that several cuts read the files once.

    The cache has one entry with the bars, which serves every schedule, and one for each schedule
    with its histories. Both also say what the bars are, so the large one is opened only for its rows.
    """

    def __init__(self, returns: Returns, schedule: ScheduleSettings, folder: Path) -> None:
        self.returns = returns
        self.schedule = schedule
        self.folder = Path(folder)

    @cached_property
    def covered(self) -> Span:
        """The first month of the files, and their last complete one."""
        if stored := self._stored_histories or self._stored_bars:
            first, last = stored[1]["covered"]
            return first, last
        calendar = self._parsed.calendar
        if not len(calendar.days) or calendar.last_month < calendar.first_month:
            raise InputError(f"{self._parsed.label}: it does not reach the end of any month. Give more history.")
        return calendar.first_month, calendar.last_month

    def read(self, last_month: int | None, any_cut: bool = False) -> ReadReturns:
        """Up to the end of `last_month`, or to the end of the files. With `any_cut`, whatever is cached will do."""

        def serves(stored: Stored | None) -> bool:
            return stored is not None and (any_cut or stored[1]["last_month"] == last_month)

        every = self.schedule.every
        if (stored := self._stored_histories) and serves(stored):
            cut = stored[1]["last_month"]
            read = _restored_bars(stored, lambda: self._parts(cut))
            histories = _restored_histories(stored, read.bars, every)
            return ReadReturns(read.bars, histories, read.notes, read.rows, keep=lambda: None)

        unsaved = {"histories": self._entry("histories")}
        if (stored := self._stored_bars) and serves(stored):
            last_month = stored[1]["last_month"]
            read = _restored_bars(stored, _restored_parts(stored).copy)
        else:
            unsaved["bars"] = self._entry("bars")
            read = self._cut(last_month)
        histories = build_histories(read.bars, every)
        facts = {"covered": self.covered, "last_month": last_month, "rows": read.rows, "notes": asdict(read.notes)}

        def keep() -> None:
            if entry := unsaved.pop("histories", None):
                _save(entry, read.bars, facts, _history_arrays(histories))
            if entry := unsaved.pop("bars", None):
                _save_with_rows(entry, read.bars, facts)

        return ReadReturns(read.bars, histories, read.notes, read.rows, keep)

    @cached_property
    def _parsed(self) -> ParsedReturns:
        return parse_returns(self.returns, self.schedule.calendar, self.folder)

    @cached_property
    def _stored_histories(self) -> Stored | None:
        return self._entry("histories").load()

    @cached_property
    def _stored_bars(self) -> Stored | None:
        return self._entry("bars").load()

    def _entry(self, kind: str) -> CacheEntry:
        key = self.returns.model_dump(exclude={"path", "delistings"}) | {"calendar": self.schedule.calendar}
        if kind == "histories":
            key["every"] = self.schedule.every
        return CacheEntry([self.returns.path, self.returns.delistings], self.folder, key)

    def _cut(self, last_month: int | None) -> ReadBars:
        until = self._parsed.calendar.until if last_month is None else int(month_end(last_month))
        return read_bars(self._parsed, until)

    def _parts(self, last_month: int | None) -> list[Part]:
        stored = self._stored_bars
        if stored and stored[1]["last_month"] == last_month:
            return _restored_parts(stored)
        return self._cut(last_month).bars.parts


def _save(entry: CacheEntry, bars: Bars, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    calendar = asdict(bars.calendar)
    outline = {"days": calendar.pop("days"), "first_bar": bars.first_bar, "last_bar": bars.last_bar}
    outline |= {f"delistings/{name}": values for name, values in asdict(bars.delistings).items()}
    about_bars = {
        "assets": bars.assets,
        "calendar": calendar,
        "conventions": asdict(bars.conventions),
        "digest": bars.rows.digest,
    }
    entry.save(outline | arrays, facts | about_bars)


def _save_with_rows(entry: CacheEntry, bars: Bars, facts: dict[str, Any]) -> None:
    def loaded(part: Part) -> dict[str, np.ndarray]:
        return {"edges": part.edges} | {name: part[name] for name in part.columns}

    for at, arrays in enumerate(in_threads(loaded, bars.parts)):
        for name, values in arrays.items():
            if entry.add(f"{at}/{name}", values) is None:
                return
    layout = {"parts": [part.first_asset for part in bars.parts], "columns": list(bars.parts[0].columns)}
    _save(entry, bars, facts | layout, {})


def _restored_bars(stored: Stored, fetch_parts: Callable[[], list[Part]]) -> ReadBars:
    arrays, facts = stored
    bars = Bars(
        assets=facts["assets"],
        calendar=BarCalendar(arrays["days"][:], **facts["calendar"]),
        first_bar=arrays["first_bar"][:],
        last_bar=arrays["last_bar"][:],
        conventions=Conventions(**facts["conventions"]),
        delistings=Delistings(*(arrays[f"delistings/{field.name}"][:] for field in fields(Delistings))),
        rows=LazyParts(fetch_parts, known_digest=facts["digest"]),
    )
    notes = SourceNotes(**facts["notes"])
    return ReadBars(bars, replace(notes, facts=list(notes.facts), warnings=list(notes.warnings)), facts["rows"])


def _restored_parts(stored: Stored) -> list[Part]:
    arrays, facts = stored
    return [
        Part(first_asset, arrays[f"{at}/edges"][:], {name: arrays[f"{at}/{name}"] for name in facts["columns"]})
        for at, first_asset in enumerate(facts["parts"])
    ]


def _history_arrays(histories: Histories) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for history in (histories.history, histories.monthly, histories.feature_history):
        every = history.schedule.every
        arrays |= {f"{every}/{name}": getattr(history, name) for name in _HISTORY_ARRAYS}
        arrays |= {f"{every}/fields/{name}": values for name, values in history.fields.items()}
    return arrays


def _restored_histories(stored: Stored, bars: Bars, study_every: Every) -> Histories:
    arrays = stored[0]
    needed = schedules_needed(study_every)
    restored = {}
    for every in set(needed.values()):
        prefix = f"{every}/fields/"
        restored[every] = History(
            schedule=bars.calendar.schedule(every),
            assets=bars.assets,
            fields={name.removeprefix(prefix): arrays[name][:] for name in arrays if name.startswith(prefix)},
            daily=bars.frequency == "day",
            **{name: arrays[f"{every}/{name}"][:] for name in _HISTORY_ARRAYS},
        )
    return Histories(**{name: restored[every] for name, every in needed.items()})
