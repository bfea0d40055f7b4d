"""The strip reader: a small convolution over an asset's last leftovers, which can only veto."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from outsample._core.arrays import Flags, Floats, Ints
from outsample.models._forecaster import FoldData
from outsample.models._forecasts import Forecasts
from outsample.models._settings import Classifier
from outsample.risk import Volatility
from outsample.schedule import Schedule

_FILTERS = 4
_FILTER_WIDTH = 3
_CLIPPED_AT = 4
_FEWEST_ROWS = 500
_MOST_ROWS = 20_000
_BATCH_ROWS = 256
_TRAINING_STEPS = 200
_LEARNING_RATE = 0.02


class _Network(NamedTuple):
    """The weights of the convolution, or the gradient of the loss in them."""

    filters: Floats
    """Filter width × filters."""
    readout: Floats
    """Windows × filters."""

    def feature_maps(self, windows: Floats) -> Floats:
        """Rows × windows × filters, rectified."""
        return np.maximum(windows @ self.filters, 0)

    def read_out(self, maps: Floats) -> Floats:
        return np.einsum("npf,pf->n", maps, self.readout)

    def score(self, windows: Floats) -> Floats:
        """For each row, how strongly its strip argues for a rise."""
        return self.read_out(self.feature_maps(windows))


def strip_vetoes(data: FoldData, forecasts: Forecasts, volatility: Volatility, settings: Classifier) -> Flags:
    """By forecast: whether its strip is among those that, on earlier folds, most argued for the other side."""

    def windows_of(rows: Ints) -> Floats:
        return _windows(volatility, rows, data.panel.schedule, settings.strip_months)

    residual = data.residuals.residual[data.test_rows]
    known = np.flatnonzero(~np.isnan(residual))
    vetoed = np.zeros(len(forecasts), bool)
    for fold, rows in zip(data.folds, forecasts.rows_by_fold, strict=True):
        earlier = known[: np.searchsorted(known, rows.start)]
        if len(earlier) < _FEWEST_ROWS:
            continue
        random = np.random.default_rng([settings.seed, fold.test_year])
        sample = random.choice(earlier, min(len(earlier), _MOST_ROWS), replace=False)
        training_windows = windows_of(sample)
        network = _train(training_windows, residual[sample] > 0, random)
        low, high = np.quantile(network.score(training_windows), [settings.strip_veto, 1 - settings.strip_veto])
        score = network.score(windows_of(np.arange(rows.start, rows.stop)))
        vetoed[rows] = np.where(forecasts.value[rows] > 0, score < low, score > high)
    return vetoed


def _windows(volatility: Volatility, rows: Ints, schedule: Schedule, months: int) -> Floats:
    """Rows × windows × filter width: every run of neighbouring values in each forecast's strip.

    A strip runs back from the formation, in units of the asset's scale. It has one value for each month,
    or for each period if those are longer.
    """
    periods_per_value = schedule.periods_in(1)
    length = max(_FILTER_WIDTH, schedule.periods_in(months) // periods_per_value)
    strips = np.zeros((len(rows), length))
    for back in range(length * periods_per_value):
        strips[:, back // periods_per_value] += volatility.leftovers.back(rows, back)
    scale = volatility.scale[rows, None] * periods_per_value**0.5
    return sliding_window_view(np.clip(strips / scale, -_CLIPPED_AT, _CLIPPED_AT), _FILTER_WIDTH, axis=1)


def _train(windows: Floats, rose: Flags, random: np.random.Generator) -> _Network:
    """Fits the network to whether each row's residual `rose`, on random batches."""
    network = _Network(
        filters=random.normal(0, 0.5, (_FILTER_WIDTH, _FILTERS)), readout=np.zeros((windows.shape[1], _FILTERS))
    )
    optimisers = [_Adam(weights) for weights in network]
    base_rate = float(rose.mean())
    for step in range(1, _TRAINING_STEPS + 1):
        batch = random.integers(len(rose), size=_BATCH_ROWS)
        gradients = _gradients(network, windows[batch], rose[batch], base_rate)
        for optimiser, gradient in zip(optimisers, gradients, strict=True):
            optimiser.descend(gradient, step)
    return network


def _gradients(network: _Network, windows: Floats, rose: Flags, base_rate: float) -> _Network:
    """Of the logistic loss on one batch. Scores are centred on the base rate, so the network needs no intercept."""
    maps = network.feature_maps(windows)
    score = network.read_out(maps)
    probability = np.tanh((score - score.mean()) / 2) / 2 + base_rate
    error = (probability - rose) / len(rose)
    error -= error.mean()
    map_errors = error[:, None, None] * network.readout * (maps > 0)
    return _Network(filters=np.tensordot(windows, map_errors, ((0, 1), (0, 1))), readout=np.tensordot(error, maps, 1))


class _Adam:
    """The Adam optimiser of one array, which it changes in place. Its rate falls to zero at the last step."""

    def __init__(self, weights: Floats) -> None:
        self._weights = weights
        self._mean = np.zeros(weights.shape)
        self._mean_square = np.zeros(weights.shape)

    def descend(self, gradient: Floats, step: int) -> None:
        self._mean += 0.1 * (gradient - self._mean)
        self._mean_square += 0.01 * (gradient**2 - self._mean_square)
        rate = _LEARNING_RATE * (1 - step / _TRAINING_STEPS)
        # Both averages start at zero, and the divisions undo that bias.
        size = np.sqrt(self._mean_square / (1 - 0.99**step)) + 1e-8
        self._weights -= rate * self._mean / (1 - 0.9**step) / size
