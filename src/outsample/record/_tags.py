"""What a result is stored under."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

OUTPUTS = ("forecasts", "orders", "code")
"""The digests of what a user's code gave. Version 0.1.0 hashed the `code` itself."""


class Difference(NamedTuple):
    kind: str
    """ "setting" or "data"."""
    name: str
    before: Any
    after: Any

    def __str__(self) -> str:
        if self.name in OUTPUTS:
            return f"the {'output' if self.name == 'code' else self.name} of your code"
        if self.kind == "data":
            return f"the data of {self.name}"
        before, after = ("its default" if v is None else json.dumps(v) for v in (self.before, self.after))
        return f"{self.name} (from {before} to {after})"


@dataclass(frozen=True)
class Identity:
    """Nothing here says where a file lies, how it is spelled or which outsample read it."""

    command: str
    settings: dict[str, Any]
    """Those that differ from their defaults, by dotted key. New settings then change no tag."""
    digests: dict[str, str]
    """A hash of what was read from each source, and of what the user's code made of it."""

    @cached_property
    def tag(self) -> str:
        text = json.dumps([self.command, self.settings, self.digests], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def but_for_code(self) -> "Identity":
        return replace(self, digests={key: value for key, value in self.digests.items() if key not in OUTPUTS})

    def differences(self, later: "Identity") -> list[Difference]:
        pairs = (("setting", self.settings, later.settings), ("data", self.digests, later.digests))
        return [
            Difference(kind, key, before.get(key), after.get(key))
            for kind, before, after in pairs
            for key in sorted(before.keys() | after.keys())
            if before.get(key) != after.get(key)
        ]
