"""Bringing a book inside its limits. Every step only shrinks."""

from dataclasses import replace

import numpy as np

from outsample._core.arrays import Floats, ratio, spans
from outsample.portfolio._settings import Book
from outsample.portfolio._weights import Weights

_UNLIMITED = {"names": 2**31, "gross": np.inf, "name_cap": np.inf, "net": np.inf}


def within_stated_limits(
    weights: Weights, settings: Book, dollar_volume: Floats | None = None, conviction: Floats | None = None
) -> Weights:
    """Applies the limits that the study sets, in the Kelly book's order. Their defaults are that book's alone.

    `dollar_volume` and `conviction` are by entry. The latter decides which of equal weights `names` keeps.
    """
    stated = settings.stated_limits
    limits = settings.model_copy(update={key: unlimited for key, unlimited in _UNLIMITED.items() if key not in stated})
    weight = np.maximum(weights.weight, 0) if settings.long_only else weights.weight.copy()
    for entries in spans(weights.edges):
        size = np.abs(weight[entries])
        chosen = knapsack(weight[entries], size, size if conviction is None else conviction[entries], limits)
        if dollar_volume is not None:
            chosen = cut_to_capacity(chosen, dollar_volume[entries], limits.capital, limits.participation)
        weight[entries] = hold_net(chosen, limits.net)
    return replace(weights, weight=weight).only(weight != 0)


def knapsack(wanted: Floats, edge: Floats, conviction: Floats, settings: Book) -> Floats:
    """The names with the most edge, scaled together to the gross limit, and then capped one by one.

    Equal edges, which binned probabilities make common, go to the larger `conviction`.
    """
    candidates = np.flatnonzero(wanted)
    chosen = candidates[np.lexsort((-conviction[candidates], -edge[candidates]))[: settings.names]]
    weights = np.zeros(len(wanted))
    weights[chosen] = wanted[chosen] / max(1.0, np.abs(wanted[chosen]).sum() / settings.gross)
    return weights.clip(-settings.name_cap, settings.name_cap)


def cut_to_capacity(weights: Floats, dollar_volume: Floats, capital: float, participation: float) -> Floats:
    """Linearly in the overflow, to zero at twice the cap. A name with no known volume is not cut."""
    load = ratio(np.abs(weights) * capital, participation * dollar_volume)
    return weights * np.where(dollar_volume == 0, 0.0, np.nan_to_num(2 - load, nan=1.0).clip(0, 1))


def hold_net(weights: Floats, limit: float) -> Floats:
    """Scale the heavier side down until the two differ by no more than `limit`."""
    net = weights.sum()
    if abs(net) <= limit + 1e-14:  # A book that was just brought to the limit stays as it is.
        return weights
    heavy = np.sign(weights) == np.sign(net)
    return np.where(heavy, weights * max(0.0, 1 - (abs(net) - limit) / abs(weights[heavy].sum())), weights)
