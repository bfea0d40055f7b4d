"""How a result, and every record inside it, hands out its tables."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample._core.config import config_context, get_config
from outsample._core.settings import FrameShape
from outsample.workflows._pandas import CallerIndex

_WIDTH = 100


class HandsOutTables:
    """Gives each table in a public field, property or method as the kind of frame that `set_config` asks for.

    The tables are kept as polars frames, and that is how the class's own public properties and methods see them.
    """

    _caller_index: CallerIndex

    if not TYPE_CHECKING:  # Type checkers would take any misspelled attribute for granted.

        def __getattribute__(self, name: str) -> Any:
            if name.startswith("_"):
                return super().__getattribute__(name)
            if get_config()["output"] == "polars":
                return _handed_out(super().__getattribute__(name), self._caller_index)
            converted = vars(self).setdefault("_as_pandas", {})
            if name in converted:
                return converted[name]
            with config_context(output="polars"):
                value = super().__getattribute__(name)
            if inspect.ismethod(value):
                return _run_on_polars(value, self._caller_index)
            if not _holds_tables(value):
                return value
            converted[name] = _handed_out(value, self._caller_index)
            return converted[name]


class _Record(HandsOutTables):
    """A dataclass with tables, such as `findings`, as a result hands it out."""

    _caller_index = CallerIndex()

    def _plain(self) -> Any:
        """The same values in the dataclass itself."""
        return _copied(self, type(self).__bases__[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return copy.copy, (self._plain(),)

    def __repr__(self) -> str:
        record = self._plain()
        lines = [f"  {field.name}: {_in_brief(getattr(record, field.name))}" for field in fields(record)]
        return "\n".join([type(self).__name__, *lines])


def _handed_out(value: Any, index: CallerIndex) -> Any:
    if isinstance(value, pl.DataFrame):
        return index.to_pandas(value) if get_config()["output"] == "pandas" else value
    if not _holds_tables(value):
        return value
    if isinstance(value, dict):
        return {key: _handed_out(item, index) for key, item in value.items()}
    if isinstance(value, list):
        return [_handed_out(item, index) for item in value]
    if isinstance(value, HandsOutTables):
        return value
    record = _copied(value, _record_class(type(value)))  # type: ignore[arg-type]
    vars(record)["_caller_index"] = index
    return record


def _holds_tables(value: Any) -> bool:
    if isinstance(value, pl.DataFrame):
        return True
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        # Nested containers hold a summary's or a page's cells, which are many and never tables.
        return any(_holds_tables(item) for item in items if not isinstance(item, dict | list))
    if is_dataclass(type(value)):
        return any(_holds_tables(object.__getattribute__(value, field.name)) for field in fields(value))
    return False


@cache
def _record_class(dataclass: type) -> type:
    """A subclass, so that `isinstance`, `help` and the functions of `dataclasses` work as on the original."""
    return type(dataclass.__name__, (_Record, dataclass), {"__doc__": dataclass.__doc__})


def _copied(record: Any, kind: type) -> Any:
    twin: Any = object.__new__(kind)
    for field in fields(record):
        object.__setattr__(twin, field.name, object.__getattribute__(record, field.name))
    return twin


def _run_on_polars(method: Callable[..., Any], index: CallerIndex) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        with config_context(output="polars"):
            value = method(*arguments, **keywords)
        return _handed_out(value, index)

    return call


def _in_brief(value: Any) -> str:
    if isinstance(value, pl.DataFrame):
        return f"<table: {value.height:,} × {value.width:,}>"
    if is_dataclass(value):
        return f"<{type(value).__name__}>"
    if isinstance(value, dict | list | tuple) and (_holds_tables(value) or len(repr(value)) > _WIDTH):
        return f"<{type(value).__name__} of {len(value):,}>"
    return repr(FrameShape(value)) if getattr(value, "shape", ()) else repr(value)
