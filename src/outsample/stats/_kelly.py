"""The Kelly criterion for a bet with one size of win and one of loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.errors import InputError


@dataclass(frozen=True)
class Kelly:
    """Full Kelly, before any halving or cap. Zero where the bet has no edge."""

    at_risk: Any
    """The share of capital that a loss takes: f = (p(b + 1) − 1)/b, with b = win/loss."""
    weight: Any
    """The position that puts that much at risk: f/loss."""


def kelly(probability: Any, win: Any, loss: Any) -> Kelly:
    """`win` and `loss` are returns, both positive. Numbers or arrays."""
    if np.any(np.less(probability, 0) | np.greater(probability, 1) | np.less_equal(win, 0) | np.less_equal(loss, 0)):
        raise InputError("Kelly needs a probability from 0 to 1, and a win and a loss that are both above 0.")
    odds = np.divide(win, loss)
    at_risk = np.maximum((probability * (odds + 1) - 1) / odds, 0)
    return Kelly(at_risk, at_risk / loss)
