"""The errors and warnings that outsample raises on purpose."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Self


class InputError(ValueError):
    """Bad input or a refusal. The message names the place, the cause and the remedy."""


class StrategyError(InputError):
    """A user's own code failed. `trace` is their traceback, without outsample's frames above it."""

    trace = ""

    @classmethod
    def of(cls, message: str, error: Exception) -> Self:
        made = cls(f"{message}: {error!r}. Its traceback shows where.")
        theirs = error.__traceback__
        while theirs and theirs.tb_frame.f_globals.get("__name__", "").startswith("outsample."):
            theirs = theirs.tb_next
        made.trace = "".join(traceback.format_exception(type(error), error, theirs))
        return made


class ConvergenceWarning(UserWarning):
    """A fit hit its iteration cap, so it has no coefficients."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the nearest of `choices`, or listing them when none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"The choices are {listing(by_lower.values(), 20)}."


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, separated by commas, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(number: int, noun: str) -> str:
    """`1 row`, `2,500 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
