"""The strip reader: a small convolution over an asset's last leftovers, which can only veto."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from outsample._core.arrays import Flags, Floats, Ints
from outsample.models._forecaster import FoldData
from outsample.models._forecasts import Forecasts
from outsample.models._settings import Classifier
from outsample.risk import Volatility

_FILTERS, _WIDTH = 4, 3
_FEWEST_ROWS, _MOST_ROWS, _BATCH, _STEPS, _RATE = 500, 20_000, 256, 200, 0.02


def strip_vetoes(data: FoldData, forecasts: Forecasts, volatility: Volatility, settings: Classifier) -> Flags:
    """Trades whose strip is among those that, on earlier folds, most argued for the other side."""
    schedule = data.panel.schedule
    periods_each = schedule.periods_in(1)
    length = max(_WIDTH, schedule.periods_in(settings.strip_months) // periods_each)

    def strips(rows: Ints) -> Floats:
        """One leftover for each month, or for each period if those are longer."""
        strip = np.zeros((len(rows), length))
        for back in range(length * periods_each):
            strip[:, back // periods_each] += volatility.leftovers.back(rows, back)
        scale = volatility.scale[rows, None] * periods_each**0.5
        return sliding_window_view(np.clip(strip / scale, -4, 4), _WIDTH, axis=1)

    residual = data.residuals.residual[data.test_rows]
    known = np.flatnonzero(~np.isnan(residual))
    vetoed = np.zeros(len(forecasts), bool)
    for fold, rows in zip(data.folds, forecasts.rows_by_fold, strict=True):
        if len(earlier := known[: np.searchsorted(known, rows.start)]) < _FEWEST_ROWS:
            continue
        random = np.random.default_rng([settings.seed, fold.test_year])
        sample = random.choice(earlier, min(len(earlier), _MOST_ROWS), replace=False)
        filters, readout = _train(seen := strips(sample), residual[sample] > 0, random)
        low, high = np.quantile(_read(seen, filters, readout)[1], [settings.strip_veto, 1 - settings.strip_veto])
        score = _read(strips(np.arange(rows.start, rows.stop)), filters, readout)[1]
        vetoed[rows] = np.where(forecasts.value[rows] > 0, score < low, score > high)
    return vetoed


def _read(windows: Floats, filters: Floats, readout: Floats) -> tuple[Floats, Floats]:
    """The rectified feature maps (rows × places × filters), and each row's score."""
    maps = np.maximum(windows @ filters, 0)
    return maps, np.einsum("npf,pf->n", maps, readout)


def _train(windows: Floats, rose: Flags, random: np.random.Generator) -> list[Floats]:
    """Logistic loss, by Adam."""
    weights: list[Floats] = [random.normal(0, 0.5, (_WIDTH, _FILTERS)), np.zeros((windows.shape[1], _FILTERS))]
    moments = [np.zeros((2, *each.shape)) for each in weights]
    for step in range(1, _STEPS + 1):
        batch = random.integers(len(rose), size=_BATCH)
        maps, score = _read(windows[batch], *weights)
        error = (np.tanh((score - score.mean()) / 2) / 2 + rose.mean() - rose[batch]) / _BATCH
        error -= error.mean()
        back = error[:, None, None] * weights[1] * (maps > 0)
        slopes = np.tensordot(windows[batch], back, ((0, 1), (0, 1))), np.tensordot(error, maps, 1)
        for values, (first, second), slope in zip(weights, moments, slopes, strict=True):
            first += 0.1 * (slope - first)
            second += 0.01 * (slope**2 - second)
            values -= (
                _RATE * (1 - step / _STEPS) * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
            )
    return weights
