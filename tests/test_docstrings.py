"""Every public name documents each of its arguments, and has an example that runs."""

import doctest
import inspect
import re
from dataclasses import is_dataclass
from typing import Protocol

import pytest

import outsample


def public_callables():
    for prefix, module in (
        ("", outsample),
        ("stats.", outsample.stats),
        ("synthetic.", outsample.synthetic),
        ("experiment.", outsample.experiment),
    ):
        defined_here = [
            name
            for name, value in vars(module).items()
            if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
        ]
        for name in getattr(module, "__all__", defined_here):
            value = getattr(module, name)
            is_exception = inspect.isclass(value) and issubclass(value, Exception)
            if callable(value) and not is_exception:
                yield pytest.param(value, id=prefix + name)


PUBLIC = list(public_callables())


def documented(docstring, heading):
    """The names that a numpydoc section lists, each at the start of a line and with its text on the next."""
    section = re.search(rf"(?ms)^{heading}\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)", docstring)
    entries = re.findall(r"(?m)^([\w*, ]*\w)(?: : .*)?\n +\S", section[1]) if section else []
    return {name.lstrip("*") for entry in entries if not entry.startswith(" ") for name in entry.split(", ")}


@pytest.mark.parametrize("value", PUBLIC)
def test_each_argument_is_documented_by_name(value):
    docstring = inspect.cleandoc(value.__doc__ or "")
    assert docstring
    if Protocol in getattr(value, "__bases__", ()):
        (method,) = (member for name, member in vars(value).items() if not name.startswith("_"))
        names = documented(inspect.getdoc(method), "Parameters") | documented(docstring, "Parameters")
        assert names == set(inspect.signature(method).parameters) - {"self"}
        return
    parameters = inspect.signature(value).parameters
    names = documented(docstring, "Parameters")
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        assert names <= set(parameters), "it documents an argument that it does not take"
    if is_dataclass(value):
        for base in value.__mro__:
            names |= documented(inspect.cleandoc(base.__doc__ or ""), "Attributes")
    assert {name for name in parameters if not name.startswith("_")} <= names


@pytest.mark.parametrize("value", PUBLIC)
def test_the_examples_run(value):
    test = doctest.DocTestParser().get_doctest(value.__doc__ or "", {}, value.__name__, None, 0)
    assert test.examples, "it has no example"
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=report.append).failed, "".join(report)
