"""The chance that a trade beats its cost, from boosters that saw earlier folds' forecasts only.

The few inputs are binned on fixed edges, so a booster is fitted to a few thousand weighted cells
and not to millions of rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, spans
from outsample._core.threads import in_threads
from outsample.models._forecaster import FoldData
from outsample.models._forecasts import Forecasts
from outsample.models._settings import Classifier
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


def classify(
    data: FoldData,
    forecasts: Forecasts,
    volatility: Volatility,
    half_spread: Floats,
    cost: Floats,
    settings: Classifier,
) -> Probabilities:
    """`half_spread` and the one-way `cost` are by forecast."""
    months = data.panel.schedule.months_per_period
    # The edges are for a month. Means grow with the length of a period, and deviations with its root.
    inputs: dict[str, Callable[[], Floats | Flags]] = {
        "forecast": lambda: forecasts.value / months,
        "leftover": lambda: volatility.leftovers.back(slice(None), 0) / months**0.5,
        "scale": lambda: volatility.scale / months**0.5,
        "illiquid": lambda: _above_median(half_spread, forecasts.edges),
    }
    models = ["full", "cost_only"]
    if "news_leftover" in data.panel.columns:
        news = data.panel.columns["news_leftover"]
        inputs["news"] = lambda: stats.centred_ranks(news[data.test_rows], forecasts.edges)
        models.append("no_news")

    def binned(name: str) -> Ints:
        return np.searchsorted(_EDGES[name], inputs[name]()).astype(np.int8)

    bins = dict(zip(inputs, in_threads(binned, inputs), strict=True))
    residual = data.residuals.residual[data.test_rows]
    known = ~np.isnan(residual)
    labels = {side: sign * residual > cost for side, sign in SIDES.items()}

    def predict(side_and_model: tuple[str, str]) -> Floats:
        side, model = side_and_model
        used = {name: bins[name] for name in _INPUTS[model] if name in bins}
        return _walk(forecasts, used, known, labels[side], SIDES[side], settings)

    wanted = [(side, model) for model in models for side in SIDES]
    probabilities = dict(zip(wanted, in_threads(predict, wanted), strict=True))
    fitted = ~np.isnan(probabilities["long", "full"] + probabilities["short", "full"])
    return Probabilities(labels, probabilities, known & fitted)


def step_of(probability: Floats) -> Ints:
    return (probability * STEPS + 0.5).astype(np.int32)


def deciles_of(counts: Floats) -> Ints:
    """The decile of each step, by the middle of its rows, so that equal probabilities stay together."""
    return np.minimum(10 * (counts.cumsum() - counts / 2) // max(counts.sum(), 1), 9).astype(np.int64)


def _above_median(values: Floats, edges: Ints) -> Flags:
    return np.concatenate([values[rows] > np.median(values[rows]) for rows in spans(edges)])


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
    for fold in forecasts.rows_by_fold:
        if min(hits.sum(), (rows - hits).sum()) >= _FEWEST_OF_A_CLASS:
            seen = rows > 0
            booster = fit_cells(grid[seen], hits[seen] / rows[seen], rows[seen], rising, settings)
            asked = np.bincount(cell[fold], minlength=len(grid)) > 0
            by_cell = np.empty(len(grid))
            by_cell[asked] = np.rint(booster.predict(grid[asked], num_threads=1) * STEPS).clip(1, STEPS - 1) / STEPS
            probability[fold] = by_cell[cell[fold]]
        rows += np.bincount(cell[fold], known[fold], len(grid))
        hits += np.bincount(cell[fold], label[fold], len(grid))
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
