"""The errors and warnings that outsample raises on purpose."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Self


class InputError(ValueError):
    """Bad input or a refusal. The message names the place, the cause and the remedy.

    It is raised for a file that cannot be read, a setting that is not allowed, and a step that the ledger refuses,
    such as a second reading of a holdout. It is a `ValueError`. The command line prints it and exits with code 2.

    Parameters
    ----------
    *args : str
        The message.

    Examples
    --------
    >>> import outsample
    >>> try:
    ...     outsample.Study(returns={"path": "prices.csv", "unit": "percent"})
    ... except outsample.InputError as error:
    ...     print(error)
    in 'returns': unknown key 'unit'. Did you mean 'units'?
    """


class StrategyError(InputError):
    """A user's own code failed. `trace` is their traceback, without outsample's frames above it."""

    trace = ""

    @classmethod
    def of(cls, message: str, error: Exception) -> Self:
        wrapped = cls(f"{message}: {error!r}. Its traceback shows where.")
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("outsample."):
            frames = frames.tb_next
        wrapped.trace = "".join(traceback.format_exception(type(error), error, frames))
        return wrapped


class ConvergenceWarning(UserWarning):
    """A fit hit its iteration cap, so it has no coefficients.

    Coefficients that have not converged are not those of the model that was asked for, so none are given. Raise the
    cap or the penalty. It is a `UserWarning`, and the `warnings` module can silence it or make it an error.

    Parameters
    ----------
    *args : str
        The message.

    Examples
    --------
    >>> import warnings
    >>> import outsample
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", outsample.ConvergenceWarning)
    ...     try:
    ...         warnings.warn("The fit did not converge.", outsample.ConvergenceWarning)
    ...     except outsample.ConvergenceWarning as warning:
    ...         print(warning)
    The fit did not converge.
    """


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
