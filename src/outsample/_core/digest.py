"""Hashes of content, so that a run can be tied to the data it read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xxhash


def digest(parts: Mapping[str, Any]) -> str:
    """The same for the same names and values, wherever and however they were stored."""
    state = xxhash.xxh3_128()
    for name, value in parts.items():
        state.update(repr(name).encode())
        if isinstance(value, np.ndarray):
            state.update(np.ascontiguousarray(value).data.cast("B") if value.size else b"")
        else:
            state.update(repr(value).encode())
    return state.hexdigest()


def one_nan(values: np.ndarray) -> np.ndarray:
    """Processors differ in the bits of a NaN that arithmetic made."""
    return np.where(np.isnan(values), np.nan, values)
