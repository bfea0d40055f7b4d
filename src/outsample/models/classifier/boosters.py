"""The chance that a trade beats its cost, from boosters that saw earlier cuts' forecasts only.

The few inputs are binned on fixed edges, so a booster is fitted to a few thousand weighted cells
and not to millions of rows.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, spans
from outsample._core.threads import in_threads
from outsample.models._forecasts import Forecasts
from outsample.models._settings import Classifier
from outsample.portfolio import TradeCosts
from outsample.risk import Volatility

SIDES = {"long": 1, "short": -1}
STEPS = 10_000
"""Probabilities are rounded to this many steps, so that they can be tallied and need no sorting."""
_FEWEST_OF_A_CLASS = 20


def _mirrored(percent: list[float]) -> Floats:
    return np.array([*(-edge for edge in reversed(percent)), 0, *percent]) / 100


_EDGES = {
    "forecast": _mirrored([0.03, 0.07, 0.12, 0.18, 0.25, 0.35, 0.5, 0.7, 1, 1.5, 2.5]),
    "leftover": _mirrored([4, 12]),
    "scale": np.array([3, 4.5, 6, 7.5, 9, 11, 14, 18, 25]) / 100,
    "illiquid": np.array([0.0]),
    "news": np.array([-0.2, 0.2]),
}
_INPUTS = {
    "full": tuple(_EDGES),
    "cost_only": ("scale", "illiquid"),
    "no_news": ("forecast", "leftover", "scale", "illiquid"),
}


@dataclass(frozen=True)
class Probabilities:
    labels: dict[str, Flags]
    """For each side, whether the residual beat the cost. Meaningless where it is unknown."""
    of: dict[tuple[str, str], Floats]
    """By side and model ("full", "cost_only", maybe "no_news"). NaN where none could be fitted."""
    scored: Flags
    """Rows with an outcome and every probability."""


def classify(forecasts: Forecasts, volatility: Volatility, costs: TradeCosts, settings: Classifier) -> Probabilities:
    inputs = {
        "forecast": forecasts.forecast,
        "leftover": volatility.latest_leftover,
        "scale": volatility.scale,
        "illiquid": _above_median(costs.half_spread, forecasts.month_edges),
    }
    if (news := forecasts.panel.columns.get("news_leftover")) is not None:
        inputs["news"] = stats.centred_ranks(news[forecasts.rows], forecasts.month_edges)
    bins = dict(
        zip(
            inputs,
            in_threads(lambda name: np.searchsorted(_EDGES[name], inputs[name]).astype(np.int16), inputs),
            strict=True,
        )
    )
    known = ~np.isnan(forecasts.residual)
    labels = {side: sign * forecasts.residual > costs.one_way for side, sign in SIDES.items()}

    def predict(side_and_model: tuple[str, str]) -> Floats:
        side, model = side_and_model
        used: dict[str, Ints] = {name: bins[name] for name in _INPUTS[model] if name in bins}
        return _walk(forecasts, used, known, labels[side], SIDES[side], settings)

    wanted = [(side, model) for model in _INPUTS if model != "no_news" or news is not None for side in SIDES]
    found = dict(zip(wanted, in_threads(predict, wanted), strict=True))
    return Probabilities(labels, found, known & ~np.isnan(found["long", "full"] + found["short", "full"]))


def _above_median(values: Floats, edges: Ints) -> Flags:
    return np.concatenate([values[month] > np.median(values[month]) for month in spans(edges)])


def _walk(
    forecasts: Forecasts, bins: dict[str, Ints], known: Flags, label: Flags, sign: int, settings: Classifier
) -> Floats:
    shape = [len(_EDGES[name]) + 1 for name in bins]
    cell = np.ravel_multi_index(tuple(bins.values()), shape)
    grid = np.indices(shape, np.float32).reshape(len(shape), -1).T
    rows, hits = np.zeros((2, len(grid)))
    # A higher forecast may never lower the chance of a long trade, nor raise that of a short.
    rising = [sign * (name == "forecast") for name in bins]
    probability = np.full(len(cell), np.nan)
    for cut in forecasts.by_cut:
        if min(hits.sum(), (rows - hits).sum()) >= _FEWEST_OF_A_CLASS:
            seen = rows > 0
            booster = fit_cells(grid[seen], hits[seen] / rows[seen], rows[seen], rising, settings)
            asked = np.bincount(cell[cut], minlength=len(grid)) > 0
            by_cell = np.empty(len(grid))
            by_cell[asked] = np.rint(booster.predict(grid[asked], num_threads=1) * STEPS).clip(1, STEPS - 1) / STEPS
            probability[cut] = by_cell[cell[cut]]
        rows += np.bincount(cell[cut], known[cut], len(grid))
        hits += np.bincount(cell[cut], label[cut], len(grid))
    return probability


def fit_cells(inputs: Floats, hit_rate: Floats, rows: Floats, rising: list[int], settings: Classifier) -> Any:
    """Cross-entropy on a cell's hit rate, weighted by its rows, is the log-loss of those rows."""
    lightgbm = _lightgbm()
    knobs = {
        "objective": "cross_entropy",
        "max_depth": settings.depth,
        "num_leaves": 2**settings.depth,
        "learning_rate": settings.learning_rate,
        # A twin with a handful of cells cannot spare any.
        "bagging_fraction": settings.subsample if len(rows) >= 10 else 1.0,
        "bagging_freq": 1,
        "min_sum_hessian_in_leaf": settings.min_leaf_rows / 4,
        "lambda_l2": settings.min_leaf_rows / 4,
        "min_data_in_leaf": 0,
        "min_data_in_bin": 1,
        "monotone_constraints": rising,
        "feature_pre_filter": False,
        "seed": settings.seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    booster = lightgbm.Booster(knobs, lightgbm.Dataset(inputs, hit_rate, weight=rows, params=knobs))
    for _ in range(settings.trees):
        booster.update()
    return booster


@cache
def _lightgbm() -> Any:
    import lightgbm

    return lightgbm
