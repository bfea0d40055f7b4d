"""Loading a user's own function, class or model, with a hash of its source for the tag."""

import inspect
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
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
    code = _InFile(str(path), path.read_bytes(), name)
    found = code.defined if inspect.isclass(code.defined) else code
    return found, digest({"source": code.source.splitlines(), "name": name})


class _InFile:
    """A function in a user's file. It travels to a worker as that source, so a traceback there still names the file."""

    def __init__(self, path: str, source: bytes, name: str) -> None:
        self._path, self.source, self.__name__ = path, source, name
        loader = SourceFileLoader(f"outsample_user_{id(self)}", path)
        module = module_from_spec(ModuleSpec(loader.name, loader))
        module.__file__, sys.modules[module.__name__] = path, module  # A dataclass looks for its module there.
        try:
            exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            raise StrategyError.of(f"{path} failed while it was loaded", error) from error
        finally:
            del sys.modules[module.__name__]
        if not callable(defined := vars(module).get(name)):
            choices = (key for key, value in vars(module).items() if callable(value))
            raise InputError(f"{path} defines no '{name}'. {suggest(name, choices)}")
        self.defined = defined

    def __call__(self, *arguments: Any) -> Any:
        return self.defined(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _InFile, (self._path, self.source, self.__name__)


def _plain_values(values: Any, other: Any = lambda _: None) -> Any:
    if isinstance(values, dict):
        return {key: _plain_values(value, other) for key, value in values.items()}
    if isinstance(values, list | tuple):
        return [_plain_values(value, other) for value in values]
    return values if isinstance(values, int | float | str) else other(values)
