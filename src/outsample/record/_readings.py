"""What each reading of a holdout showed. It is only ever shown again from here."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from outsample._core.dates import Span, parse_month
from outsample._core.version import METHOD, build
from outsample.record._entries import Event, MarketRecord
from outsample.record._series import ROUNDED_DATA, Series
from outsample.record._store import Stored, every_stored


@dataclass(frozen=True)
class Reading:
    """One reading of a holdout, for the trial with this `tag`."""

    tag: str
    months: Span
    created: str
    kind: str
    """With `tag` and `build`, where its tables are stored."""
    build: str
    method: int
    inputs: str | None
    """A hash of the settings and the data through the last of its months. None if a user's code had a part."""
    first: int
    returns: list[float | None]
    """Of its book, in each month from `first`."""
    holdout: dict[str, Any]
    """That part of its summary."""

    @classmethod
    def event(
        cls, tag: str, months: Span, kind: str, inputs: str | None, book: Series, holdout: dict[str, Any]
    ) -> Event:
        returns = [None if np.isnan(value) else value for value in book.values.tolist()]
        reading = cls(
            tag=tag,
            months=months,
            created="",
            kind=kind,
            build=build(),
            method=METHOD,
            inputs=inputs,
            first=book.first,
            returns=returns,
            holdout=holdout,
        )
        details = asdict(reading)
        return Event("reading", tag, months, details={key: details[key] for key in details.keys() - _OF_THE_EVENT})

    def earned(self, book: Series) -> bool:
        """Whether a book earns what this one did, to the rounding of the data."""
        return book.agrees_with(Series(self.first, np.array(self.returns, float)), ROUNDED_DATA)


_OF_THE_EVENT = {"tag", "months", "created"}


def readings_of(market: MarketRecord) -> list[Reading]:
    """Oldest first."""
    readings = list(_of_the_first_version(market))
    for event in market.of_kind("reading"):
        assert event.tag
        assert event.months
        readings.append(Reading(event.tag, event.months, event.created, **event.details))
    return readings


def _of_the_first_version(market: MarketRecord) -> Iterator[Reading]:
    """Version 0.1.0 recorded only that a holdout was read. What it showed lies among the stored runs."""
    events = {event.tag: event for event in reversed(market.of_kind("reveal")) if "method" not in event.details}
    for tag, event in events.items():
        assert tag
        assert event.months
        for stored in every_stored(tag, "reveal"):
            if stored.method == 1:
                holdout = _holdout_of(stored)
                kind = stored.folder.name.removesuffix(f"-{stored.build}")
                months = event.months[0], parse_month(holdout["last"])
                known = "identity" in stored.content and "code" not in stored.content["identity"]["digests"]
                inputs = kind.removeprefix("reveal-") if known else None
                yield Reading(
                    tag=tag,
                    months=months,
                    created=event.created,
                    kind=kind,
                    build=stored.build,
                    method=1,
                    inputs=inputs,
                    first=months[0],
                    returns=[],
                    holdout=holdout,
                )


def _holdout_of(stored: Stored) -> dict[str, Any]:
    if "findings" in stored.content:
        return stored.content["findings"]["holdout"] | {"books": stored.content["trading"]["holdout"]["books"]}
    return {name: value for name, value in stored.content.items() if isinstance(value, str | float)}
