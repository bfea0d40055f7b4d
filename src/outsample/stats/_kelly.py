"""The Kelly criterion for a bet with one size of win and one of loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outsample._core.errors import InputError
from outsample._core.labels import align, labels_of


@dataclass(frozen=True)
class Kelly:
    """The full Kelly bet, before any halving or cap, as `kelly` returns it.

    Attributes
    ----------
    at_risk : float or array-like
        The share of capital that a loss takes. It is zero where the bet has no edge.
    weight : float or array-like
        The position that puts that much at risk: `at_risk` / loss.

    Examples
    --------
    >>> from outsample import stats
    >>> print(stats.kelly(0.75, win=0.25, loss=0.25).weight)
    2.0
    """

    at_risk: Any
    weight: Any


def kelly(probability: Any, win: Any, loss: Any) -> Kelly:
    """The bet that makes capital grow fastest: f = (p(b + 1) − 1) / b, with odds b = win / loss.

    Arrays are broadcast, pandas inputs are paired by label, and NaN gives NaN.

    Parameters
    ----------
    probability : float or array-like
        The chance of a win, from 0 to 1.
    win : float or array-like
        The return of a win, above 0.
    loss : float or array-like
        The size of the return of a loss, above 0.

    Returns
    -------
    Kelly
        The share of capital at risk, and the position that risks it.

    Examples
    --------
    >>> from outsample import stats
    >>> bet = stats.kelly(0.6, win=0.02, loss=0.01)
    >>> print(f"{bet.at_risk:.0%} at risk, with a weight of {bet.weight:.0f}")
    40% at risk, with a weight of 40
    """
    if labels_of(probability) is not None:
        probability, win, loss = align({"probability": probability, "win": win, "loss": loss})
    else:
        win, loss = align({"win": win, "loss": loss})
    if np.any(np.less(probability, 0) | np.greater(probability, 1) | np.less_equal(win, 0) | np.less_equal(loss, 0)):
        raise InputError("Kelly needs a probability from 0 to 1, and a win and a loss that are both above 0.")
    odds = np.divide(win, loss)
    at_risk = np.maximum((probability * (odds + 1) - 1) / odds, 0)
    return Kelly(at_risk=at_risk, weight=at_risk / loss)
