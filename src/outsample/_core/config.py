"""Options that hold for a whole Python session."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypedDict, get_args

from outsample._core.errors import InputError

Output = Literal["polars", "pandas"]


class Config(TypedDict):
    output: Output


_session: Config = {"output": "polars"}
_in_block: ContextVar[Config] = ContextVar("config", default=_session)


def get_config() -> Config:
    """Return the options that are in force.

    Returns
    -------
    dict
        A copy of the options, by the names that `set_config` takes.

    Examples
    --------
    >>> import outsample
    >>> outsample.get_config()
    {'output': 'polars'}
    """
    return _in_block.get().copy()


def set_config(*, output: Output | None = None) -> None:
    """Set options for the rest of the session, or of the enclosing `config_context`.

    Parameters
    ----------
    output : {"polars", "pandas"}, optional
        The kind of frame in which results hand out their tables, including results that exist already. A pandas table
        by date and asset has a MultiIndex of both, and a table by date has a DatetimeIndex. If the study's returns
        were a pandas frame, its asset labels, index names and time zone are kept. A missing number is NaN.

    Examples
    --------
    >>> import outsample
    >>> outsample.set_config(output="pandas")
    >>> outsample.get_config()
    {'output': 'pandas'}
    >>> outsample.set_config(output="polars")
    """
    if output is None:
        return
    if output not in get_args(Output):
        raise InputError(f'The output cannot be {output!r}. Give "polars" or "pandas".')
    _in_block.get()["output"] = output


@contextmanager
def config_context(*, output: Output | None = None) -> Iterator[None]:
    """Set options inside a `with` block. Other threads are not affected.

    Parameters
    ----------
    output : {"polars", "pandas"}, optional
        As in `set_config`. It applies to the tables that are read inside the block.

    Examples
    --------
    >>> import outsample
    >>> with outsample.config_context(output="pandas"):
    ...     outsample.get_config()
    {'output': 'pandas'}
    """
    token = _in_block.set(get_config())
    try:
        set_config(output=output)
        yield
    finally:
        _in_block.reset(token)
