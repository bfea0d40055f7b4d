"""The base of every section of the study file."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from outsample._core.errors import InputError, suggest


class Section(BaseModel):
    """Immutable settings that refuse unknown keys. An attribute's docstring is its reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return given


_Section = TypeVar("_Section", bound=Section)


def validated(section: type[_Section], given: Mapping[str, Any]) -> _Section:
    try:
        return section(**given)
    except ValidationError as error:
        raise InputError(explain(error)) from None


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
