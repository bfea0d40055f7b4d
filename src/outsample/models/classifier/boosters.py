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
    """Bin edges in decimals: zero, and each of `percent` on both sides of it."""
    return np.array([*(-edge for edge in reversed(percent)), 0, *percent]) / 100


# The bin edges of each input, for a period of one month.
_EDGES = {
    "forecast": _mirrored([0.03, 0.07, 0.12, 0.18, 0.25, 0.35, 0.5, 0.7, 1, 1.5, 2.5]),
    "leftover": _mirrored([4, 12]),
    "scale": np.array([3, 4.5, 6, 7.5, 9, 11, 14, 18, 25]) / 100,
    "illiquid": np.array([0.0]),
    "news": np.array([-0.2, 0.2]),
}
# The inputs of each model. The full one must beat the others to show that forecasts, or news, add anything.
_INPUTS = {
    "full": tuple(_EDGES),
    "cost_only": ("scale", "illiquid"),
    "no_news": ("forecast", "leftover", "scale", "illiquid"),
}


@dataclass(frozen=True)
class Probabilities:
    """What the classifier says. Every array is by forecast."""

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
    """Fits every model of each side, fold by fold. `half_spread` and the one-way `cost` are by forecast."""
    bins = _binned_inputs(data, forecasts, volatility, half_spread)
    models = ["full", "cost_only"]
    if "news" in bins:
        models.append("no_news")
    residual = data.residuals.residual[data.test_rows]
    known = ~np.isnan(residual)
    labels = {side: sign * residual > cost for side, sign in SIDES.items()}

    def predict(side_and_model: tuple[str, str]) -> Floats:
        side, model = side_and_model
        used = {name: bins[name] for name in _INPUTS[model] if name in bins}
        return _walk_forward(forecasts, used, known=known, label=labels[side], sign=SIDES[side], settings=settings)

    wanted = [(side, model) for model in models for side in SIDES]
    probabilities = dict(zip(wanted, in_threads(predict, wanted), strict=True))
    fitted = ~np.isnan(probabilities["long", "full"] + probabilities["short", "full"])
    return Probabilities(labels=labels, of=probabilities, scored=known & fitted)


def step_of(probability: Floats) -> Ints:
    """The nearest of the steps from 0 to `STEPS`."""
    return (probability * STEPS + 0.5).astype(np.int32)


def deciles_of(counts: Floats) -> Ints:
    """The decile of each step, by the middle of its rows, so that equal probabilities stay together."""
    middle = counts.cumsum() - counts / 2
    decile = 10 * middle // max(counts.sum(), 1)
    return np.minimum(decile, 9).astype(np.int64)


def _binned_inputs(
    data: FoldData, forecasts: Forecasts, volatility: Volatility, half_spread: Floats
) -> dict[str, Ints]:
    """For each input that the study has, the bin of each forecast."""
    months = data.panel.schedule.months_per_period
    # The edges are for a month. Means grow with the length of a period, and deviations with its root.
    # Each input is made only when it is binned, so that few are in memory at a time.
    inputs: dict[str, Callable[[], Floats | Flags]] = {
        "forecast": lambda: forecasts.value / months,
        "leftover": lambda: volatility.leftovers.back(slice(None), 0) / months**0.5,
        "scale": lambda: volatility.scale / months**0.5,
        "illiquid": lambda: _above_median(half_spread, forecasts.edges),
    }
    if "news_leftover" in data.panel.columns:
        news = data.panel.columns["news_leftover"]
        inputs["news"] = lambda: stats.centred_ranks(news[data.test_rows], forecasts.edges)

    def binned(name: str) -> Ints:
        return np.searchsorted(_EDGES[name], inputs[name]()).astype(np.int8)

    return dict(zip(inputs, in_threads(binned, inputs), strict=True))


def _above_median(values: Floats, edges: Ints) -> Flags:
    """Whether each value is above the median of its own formation."""
    return np.concatenate([values[rows] > np.median(values[rows]) for rows in spans(edges)])


def _walk_forward(
    forecasts: Forecasts, bins: dict[str, Ints], known: Flags, label: Flags, sign: int, settings: Classifier
) -> Floats:
    """Each forecast's chance of `label`, from a booster fitted on earlier folds. NaN until those have both classes.

    A cell is one combination of bins. `known` marks the forecasts whose label has a meaning.
    """
    shape = [len(_EDGES[name]) + 1 for name in bins]
    cell = np.ravel_multi_index(tuple(bins.values()), shape)
    grid = np.indices(shape, np.float32).reshape(len(shape), -1).T  # Cells × inputs.
    counts = np.zeros(len(grid))
    hits = np.zeros(len(grid))
    # A higher forecast may never lower the chance of a long trade, nor raise that of a short.
    directions = [sign if name == "forecast" else 0 for name in bins]
    probability = np.full(len(cell), np.nan)
    for rows in forecasts.rows_by_fold:
        misses = counts - hits
        if min(hits.sum(), misses.sum()) >= _FEWEST_OF_A_CLASS:
            seen = counts > 0
            booster = fit_cells(grid[seen], hits[seen] / counts[seen], counts[seen], directions, settings)
            probability[rows] = _predict_cells(booster, grid, cell[rows])
        # Only now may the fold's outcomes be seen.
        counts += np.bincount(cell[rows], known[rows], len(grid))
        hits += np.bincount(cell[rows], label[rows], len(grid))
    return probability


def _predict_cells(booster: Any, grid: Floats, cell: Ints) -> Floats:
    """The probability for each of `cell`, rounded to a step and never 0 or 1. Each distinct cell is predicted once."""
    asked = np.bincount(cell, minlength=len(grid)) > 0
    steps = np.rint(booster.predict(grid[asked], num_threads=1) * STEPS)
    by_cell = np.empty(len(grid))
    by_cell[asked] = steps.clip(1, STEPS - 1) / STEPS
    return by_cell[cell]


def fit_cells(inputs: Floats, hit_rate: Floats, rows: Floats, directions: list[int], settings: Classifier) -> Any:
    """A LightGBM booster of `inputs` (cells × inputs), monotone in each input whose direction is 1 or −1.

    Cross-entropy on a cell's hit rate, weighted by its number of `rows`, is the log-loss of those rows.
    """
    # At even odds, each row adds a quarter to the Hessian.
    leaf_hessian = settings.min_leaf_rows / 4
    lightgbm = _lightgbm()
    parameters = {
        "objective": "cross_entropy",
        "max_depth": settings.depth,
        "num_leaves": 2**settings.depth,
        "learning_rate": settings.learning_rate,
        # The cost-only model may have a handful of cells, and cannot spare any.
        "bagging_fraction": settings.subsample if len(rows) >= 10 else 1.0,
        "bagging_freq": 1,
        "min_sum_hessian_in_leaf": leaf_hessian,
        "lambda_l2": leaf_hessian,
        "min_data_in_leaf": 0,
        "min_data_in_bin": 1,
        "monotone_constraints": directions,
        "feature_pre_filter": False,
        "seed": settings.seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    booster = lightgbm.Booster(parameters, lightgbm.Dataset(inputs, hit_rate, weight=rows, params=parameters))
    for _ in range(settings.trees):
        booster.update()
    return booster


@cache
def _lightgbm() -> Any:
    """Imported on first use, because it is slow to import."""
    import lightgbm

    return lightgbm
