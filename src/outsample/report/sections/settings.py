"""The settings that a result was made with."""

from collections.abc import Mapping
from typing import Any

from outsample._core.errors import listing
from outsample.report.page.blocks import Section, Table


def settings_section(settings: Mapping[str, Any]) -> Section:
    if not settings:
        return Section("Settings", ["Every setting is at its default."])
    rows = [[key, _as_text(value)] for key, value in settings.items()]
    table = Table("settings", "Those that differ from their defaults", ["Setting", "Value"], rows, labels=2)
    return Section("Settings", [table])


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return listing(value, 12)
    return "on" if value == {} else str(value)
