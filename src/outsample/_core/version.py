"""Which outsample this is."""

from functools import cache
from pathlib import Path

VERSION = "0.2.0"
METHOD = 3
"""Raised whenever the same files and settings are meant to give other numbers."""


@cache
def build() -> str:
    """The version with a hash of the source, so that changed code never reuses old numbers."""
    import xxhash

    state = xxhash.xxh3_64()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        state.update(file.read_bytes())
    return f"{VERSION}+{state.hexdigest()[:8]}"
