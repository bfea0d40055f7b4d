"""The base of every section of the study file."""

import inspect
import textwrap
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

import outsample
from outsample._core.errors import InputError, suggest

_PARAMETERS = "\n\nParameters\n----------\n"


class Section(BaseModel):
    """Immutable settings that refuse unknown keys. An attribute's docstring is its reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    if not TYPE_CHECKING:  # Type checkers make the signature from the fields.

        def __init__(self, /, **keys: Any) -> None:
            try:
                super().__init__(**keys)
            except ValidationError as error:
                raise InputError(explain(error)) from None

        # pydantic then builds a nested section without this method, so that its errors keep their full key.
        __init__.__pydantic_base_init__ = True

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Complete the docstring of a public section from those of its attributes."""
        description = inspect.cleandoc(cls.__doc__ or "")
        if cls.__name__ in outsample.__all__ and _PARAMETERS not in description:
            cls.__doc__ = description + _parameters(cls) + _example(cls)

    @classmethod
    def description(cls) -> str:
        """The docstring, without its parameters and examples."""
        return inspect.cleandoc(cls.__doc__ or "").partition(_PARAMETERS)[0]

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """Only the keys that were set. This is for people: to tell sections apart, use `model_dump`."""
        for key in type(self).model_fields:
            if key in self.model_fields_set:
                yield key, _without_frames(getattr(self, key))

    def __str__(self) -> str:
        return repr(self)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return given


_Section = TypeVar("_Section", bound=Section)


def validated(section: type[_Section], given: Mapping[str, Any]) -> _Section:
    return section(**given)


def explain(error: ValidationError) -> str:
    """The first problem that pydantic found, as a sentence that names the key."""
    problem = error.errors()[0]
    parts = [f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]]
    key = "".join(parts).lstrip(".")
    if problem["type"] == "missing":
        return f"'{key}' is missing. Add it."
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"])
        return f"in '{key}': {reason}" if key else reason
    return f"'{key}' cannot be {problem['input']!r}. {problem['msg']}."


class FrameShape:
    """Stands for a frame in a repr."""

    def __init__(self, frame: Any) -> None:
        library = type(frame).__module__.partition(".")[0]
        self._text = f"{library} {type(frame).__name__}"
        if hasattr(frame, "shape"):
            self._text += ": " + " × ".join(f"{length:,}" for length in frame.shape)

    def __repr__(self) -> str:
        return f"<{self._text}>"


def _without_frames(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_frames(item) for item in value]
    if isinstance(value, tuple):
        return tuple(_without_frames(item) for item in value)
    return FrameShape(value) if type(value).__name__ in ("DataFrame", "LazyFrame", "Series") else value


def _parameters(section: type[Section]) -> str:
    entries = []
    for key, field in section.model_fields.items():
        heading = f"{key} : {_type_name(field.annotation)}"
        if not field.is_required():
            default = field.get_default(call_default_factory=True)
            heading += ", optional" if default is None else f", default {default!r}"
        entries += [
            heading,
            *textwrap.wrap(field.description or "", 100, initial_indent="    ", subsequent_indent="    "),
        ]
    return _PARAMETERS + "\n".join(entries)


def _type_name(annotation: Any) -> str:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        return _type_name(arguments[0])
    if origin is Literal:
        return "{" + ", ".join(map(repr, arguments)) + "}"
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_type_name(option) for option in arguments if option is not type(None)))
    if origin is list:
        return f"list of {_type_name(arguments[0])}"
    return "object" if annotation is Any else getattr(origin or annotation, "__name__", "object")


def _example(section: type[Section]) -> str:
    """A call that sets the section's file, or else its first key with a plain default."""
    defaults = {key: field.default for key, field in section.model_fields.items()}
    if "path" in defaults:
        argument = "path='data.csv'"
    else:
        plain = (f"{key}={default!r}" for key, default in defaults.items() if isinstance(default, int | float | str))
        argument = next(plain, "")
    call = f"{section.__name__}({argument})"
    return f"\n\nExamples\n--------\n>>> from outsample import {section.__name__}\n>>> {call}\n{call}\n"
