"""Loading a user's own function, class or model, and describing it. It is known by its output, never by its source."""

import importlib
import inspect
import re
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from outsample._core.errors import InputError, StrategyError, suggest

_LONGEST_DESCRIPTION = 4000
# The folders of users' files that have been put on the path of imports.
_folders: set[Path] = set()


def users_code(kind: Any, folder: Path) -> Callable[..., Any]:
    """The function or class that `kind` is or names. For an estimator, a function that copies it."""
    if hasattr(kind, "fit") and not inspect.isclass(kind):
        from sklearn.base import clone

        return partial(clone, kind, safe=False)
    if callable(kind):
        return kind
    file, _, name = kind.rpartition(":")
    path = folder / file
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Correct its path in the study.")
    code = _InFile(str(path), path.read_bytes(), name)
    return code.defined if inspect.isclass(code.defined) else code


def describe_code(code: Any) -> str:
    """A function's or class's name, and on later lines its source, as far as Python still has it."""
    code = code.defined if isinstance(code, _InFile) else code
    name = getattr(code, "__name__", None) or repr(code)
    methods = [member for member in getattr(code, "__dict__", {}).values() if inspect.isfunction(member)]
    for parts in ([code], methods):
        # Python finds a class by its module's file, which a notebook lacks. Its methods know their own.
        with suppress(OSError, TypeError, SyntaxError):
            sources = [textwrap.dedent(inspect.getsource(part)) for part in parts]
            return "\n".join([name, *sources]).rstrip()[:_LONGEST_DESCRIPTION]
    return name


def describe_model(make_model: Callable[[], Any]) -> str:
    """The estimator's repr on one line, then the function that made it, if there is one."""
    model = make_model()
    shown = re.sub(r" at 0x[0-9a-f]+", "", " ".join(repr(model).split()))
    made_by = "" if isinstance(make_model, partial) else describe_code(make_model).partition("\n")[2]
    return f"{shown}\n{made_by}".rstrip()[:_LONGEST_DESCRIPTION]


class _InFile:
    """A function in a user's file. It travels to a worker as that source, so a traceback there still names the file."""

    def __init__(self, path: str, source: bytes, name: str, helpers: dict[str, bytes] | None = None) -> None:
        """`helpers` are the files beside it that it imports, for a worker that lacks them or has others."""
        self._path = path
        self._source = source
        self.__name__ = name
        folder = Path(path).absolute().parent
        if helpers and helpers != _contents(folder, (folder / helper for helper in helpers)):
            self._copies = tempfile.TemporaryDirectory(prefix="outsample-")
            folder = Path(self._copies.name)
            for helper, content in helpers.items():
                (folder / helper).parent.mkdir(parents=True, exist_ok=True)
                (folder / helper).write_bytes(content)
        loader = SourceFileLoader(f"outsample_user_{id(self)}", path)
        module = module_from_spec(ModuleSpec(loader.name, loader))
        module.__file__ = path
        sys.modules[module.__name__] = module  # A dataclass looks for its module there.
        try:
            with _importing_from(folder):
                exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            raise StrategyError.of(f"{path} failed while it was loaded", error) from error
        finally:
            del sys.modules[module.__name__]
        self._helpers = _contents(folder, _modules_in(folder).values())
        defined = vars(module).get(name)
        if not callable(defined):
            choices = (key for key, value in vars(module).items() if callable(value))
            raise InputError(f"{path} defines no '{name}'. {suggest(name, choices)}")
        self.defined = defined

    def __call__(self, *arguments: Any) -> Any:
        return self.defined(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _InFile, (self._path, self._source, self.__name__, self._helpers)


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """The files in `folder` can be imported from now on, as they are now. A process may have seen older ones."""
    for old in (*_folders, folder):
        for name in _modules_in(old):
            del sys.modules[name]
        if old in _folders and str(old) in sys.path:
            sys.path.remove(str(old))
    _folders.clear()
    if str(folder) not in sys.path:
        _folders.add(folder)
        sys.path.append(str(folder))  # Last, so that a file called signal.py hides nothing.
    importlib.invalidate_caches()
    # Cached bytecode misses an edit of the same length within the same second.
    before = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def _modules_in(folder: Path) -> dict[str, Path]:
    """The loaded modules whose top-level file or package lies directly in a folder, or did until it was deleted."""
    files = {}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.startswith(str(folder / top)) and top != "outsample":
            files[name] = Path(file)
    return files


def _contents(folder: Path, files: Iterable[Path]) -> dict[str, bytes]:
    return {str(file.relative_to(folder)): file.read_bytes() for file in files if file.is_file()}
