"""Writes study-file.md from the settings in the code: `python docs/reference.py`."""

import json
from pathlib import Path
from typing import get_args

from outsample import Study
from outsample._core.settings import Section
from outsample.features import BUILTINS, FUNCTIONS
from outsample.io import Source
from outsample.portfolio import KellyPool, KillSwitch

HEAD = """\
# The study file

<!-- Written by docs/reference.py from the code. Change the code, then run that. -->

A study is one TOML file. Paths are relative to it, and an unknown key is an error. Only `[returns]` is required.
`outsample init FILE...` writes a first one.

```toml
[returns]
path = "simulated/crsp_monthly.csv"

[factors]
path = "simulated/factors.csv"

[[characteristics]]
builtin = ["momentum_12_1", "reversal_1"]

[[characteristics]]
path = "simulated/signals.csv"
transform = "rank"

[cuts]
first_test = 2005
gap_years = [2020]
```
"""
_ARGUMENTS = {"x": "x", "xn": "xn", "xx": "ab", "xxx": "abc"}


def _keys(section, skip=()):
    yield "\n| key | default | meaning |\n|---|---|---|"
    for name, field in section.model_fields.items():
        if name not in skip:
            default = round(field.default, 4) if isinstance(field.default, float) else field.default
            shown = "required" if field.is_required() else "" if default is None else f"`{json.dumps(default)}`"
            yield f"| `{name}` | {shown} | {' '.join(field.description.split())} |"


def _lines():
    yield HEAD
    for name, field in Study.model_fields.items():
        if name == "derived":
            yield "## `[derived]`\n"
            yield 'Each line is `name = "expression"`; [Signals](signals.md#derived-columns) has the rules.'
            yield "\n| function | is |\n|---|---|"
            yield from (
                f"| `{key}({', '.join(_ARGUMENTS[kinds])})` | {meaning} |"
                for key, (kinds, meaning) in FUNCTIONS.items()
            )
            yield ""
        for section in (field.annotation, *get_args(field.annotation)):
            if isinstance(section, type) and issubclass(section, Section):
                yield f"## `[[{name}]]`" if isinstance(field.default, list) else f"## `[{name}]`"
                yield f"\n{section.description()}"
                yield from _keys(section, Source.model_fields)
                yield ""
    for name, section in (("kelly", KellyPool), ("kill_switch", KillSwitch)):
        yield f"## `[strategy.{name}]`\n\n{section.description()}"
        yield from _keys(section)
        yield ""
    yield f"## In every section that names a file\n\n{Source.__doc__}"
    yield from _keys(Source)
    yield "\n## Built-in characteristics"
    yield "\nA study with no `[[characteristics]]` gets the default ones that its files allow."
    yield "\n| name | meaning | needs | default |\n|---|---|---|---|"
    for name, each in BUILTINS.items():
        yield f"| `{name}` | {each.meaning} | {each.requirement} | {'yes' if each.default else 'no'} |"


def page():
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("study-file.md").write_text(page(), "utf-8")
