"""Loading a user's own function, class or model, with a hash of its source for the tag."""

import inspect
import runpy
from pathlib import Path
from typing import Any

from outsample._core.errors import InputError, StrategyError, suggest
from outsample.data import digest


def users_code(kind: Any, folder: Path) -> tuple[Any, str]:
    """The function or class, and a hash of its source."""
    if hasattr(kind, "get_params") and not inspect.isclass(kind):
        from sklearn.base import clone

        return lambda: clone(kind), digest(
            {"class": type(kind).__name__, "settings": _plain_values(kind.get_params(), type)}
        )
    if callable(kind):
        try:
            source = inspect.getsource(kind)
        except (OSError, TypeError):
            source = repr(getattr(getattr(kind, "__code__", None), "co_code", kind))
        # Two functions with one source can differ in the numbers that they close over or name.
        seen = inspect.getclosurevars(kind) if inspect.isfunction(kind) else None
        values = {**seen.nonlocals, **seen.globals, "": (kind.__defaults__, kind.__code__.co_consts)} if seen else {}
        return kind, digest({"source": source, "values": _plain_values(values)})
    file, _, name = kind.rpartition(":")
    if not (path := folder / file).is_file():
        raise InputError(f"{path}: there is no such file. Correct its path in the study.")
    try:
        defined = runpy.run_path(str(path), run_name=path.stem)
    except Exception as error:
        raise StrategyError(f"{path} failed while it was loaded", error) from error
    if not callable(defined.get(name)):
        raise InputError(
            f"{path} defines no '{name}'. {suggest(name, (key for key, value in defined.items() if callable(value)))}"
        )
    return defined[name], digest({"source": path.read_bytes().splitlines(), "name": name})


def _plain_values(values: Any, other: Any = lambda _: None) -> Any:
    if isinstance(values, dict):
        return {key: _plain_values(value, other) for key, value in values.items()}
    if isinstance(values, list | tuple):
        return [_plain_values(value, other) for value in values]
    return values if isinstance(values, int | float | str) else other(values)
