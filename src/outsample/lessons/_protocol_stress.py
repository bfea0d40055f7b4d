"""How the folds are cut decides which model you get."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from outsample import stats
from outsample._core.arrays import Floats, Ints
from outsample.lessons._lesson import Lesson, Measured, histograms, shuffled_folds
from outsample.models import elastic_net_path
from outsample.report import Chart
from outsample.schedule import WalkForward

_COLUMNS = 30
_PENALTIES = np.geomspace(1, 0.002, 15)
_FIGURES = ("Log10 of the penalty", "Live columns", "Keep-rate", "Apparent AUC", "One-step risk")


class ProtocolStress(Lesson):
    """A few of 30 correlated, persistent columns are real, and the noise is AR(1). The elastic net's penalty is
    chosen once on shuffled folds and once on expanding windows, from the same rows.

    No formula covers this, so the table is only what was measured. The apparent AUC is that of the folds themselves.
    The keep-rate compares the fit on four fifths of the rows with the fit on all. The one-step risk is the squared
    error on the next row, less the noise that nothing could forecast.
    """

    title: ClassVar = "How the folds are cut decides which model you get."
    rows: int = Field(default=240, ge=100, le=2000)
    """Months."""
    true_columns: int = Field(default=3, ge=0, le=30)
    """How many columns are real."""
    condition: float = Field(default=30.0, ge=1, le=1e4)
    """The condition number of the columns' covariance."""
    noise_memory: float = Field(default=0.6, ge=0, le=0.95)
    """The AR(1) coefficient of the noise."""
    repeats: int = Field(default=150, ge=10, le=2000)
    """How many times the world is simulated."""

    def simulate(self, random: np.random.Generator) -> tuple[list[Measured], list[Chart]]:
        months = np.arange(self.rows)
        by_protocol: dict[str, list[list[float]]] = {"shuffled": [], "expanding": []}
        forward = list(WalkForward(5, horizon=1).split(groups=months))
        truth = 0.25 * (np.arange(_COLUMNS) < self.true_columns)
        sizes = np.geomspace(1, self.condition, _COLUMNS)
        for _ in range(self.repeats):
            mixing = np.linalg.qr(random.normal(size=(_COLUMNS, _COLUMNS)))[0] * np.sqrt(sizes / sizes.mean())
            x = _autoregressive(random, (self.rows + 1, _COLUMNS), 0.9) @ mixing.T
            noise = _autoregressive(random, (self.rows + 1,), self.noise_memory)
            y = x @ truth + noise
            shuffled = shuffled_folds(random, months)
            for name, splits in (("shuffled", shuffled), ("expanding", forward)):
                *figures, fitted = _choose(x[:-1], y[:-1], splits)
                one_step_risk = (x[-1] @ (truth - fitted) + self.noise_memory * noise[-2]) ** 2
                by_protocol[name].append([*figures, one_step_risk])
        tables = {name: np.array(rows).T for name, rows in by_protocol.items()}
        results = [
            Measured.mean(f"{figure}, {name}", table[at])
            for at, figure in enumerate(_FIGURES)
            for name, table in tables.items()
        ]
        charts = [
            histograms(figure, figure.lower(), {name: table[at] for name, table in tables.items()})
            for at, figure in enumerate(_FIGURES)
        ]
        return results, charts


def _autoregressive(random: np.random.Generator, shape: tuple[int, ...], memory: float) -> Floats:
    values = random.normal(size=shape)
    for month in range(1, len(values)):
        values[month] = memory * values[month - 1] + math.sqrt(1 - memory**2) * values[month]
    return values


def _choose(x: Floats, y: Floats, splits: list[tuple[Ints, Ints]]) -> tuple[float, float, float, float, Floats]:
    """Choose the penalty on these splits. Returns the first four of the figures, and the fit on all rows."""
    tested = np.concatenate([test for _, test in splits])
    forecasts = np.vstack(
        [x[test] @ elastic_net_path(x[train], y[train], _PENALTIES).coefficients.T for train, test in splits]
    )
    best = int(((forecasts - y[tested, None]) ** 2).sum(axis=0).argmin())
    penalty = _PENALTIES[best]
    most = 4 * len(y) // 5
    earlier = elastic_net_path(x[:most], y[:most], [penalty]).coefficients[0]
    fitted = elastic_net_path(x, y, [penalty]).coefficients[0]
    keep_rate = float(np.mean(fitted[earlier != 0] != 0)) if earlier.any() else math.nan
    apparent_auc = stats.auc(y[tested] > 0, forecasts[:, best]).value
    return math.log10(penalty), float(np.count_nonzero(fitted)), keep_rate, apparent_auc, fitted
