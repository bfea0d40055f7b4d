"""What an estimator scores when the labels have nothing to do with the columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from outsample._core.arrays import Ints
from outsample.evaluation.estimators.dataset import Dataset, final_step


class Noise(NamedTuple):
    score_in: float
    score_out: float
    source: str
    """Either "formula" or "shuffled"."""


def noise_by_formula(model: Any, rows: int) -> Noise | None:
    """k/n in sample and −k/(n − k − 1) out of it, if the fitted `model` is plain least squares. Otherwise None.

    A penalty, a constraint or a step that looks at the labels changes how much noise a model fits.
    """
    regression = final_step(model)
    if type(regression) is not LinearRegression or regression.positive or not regression.fit_intercept:
        return None
    if any(type(step) is not StandardScaler for _, step in getattr(model, "steps", [])[:-1]):
        return None
    # A column that repeats others fits no more noise.
    columns = int(getattr(regression, "rank_", regression.n_features_in_))
    if columns >= rows - 1:
        return None
    return Noise(columns / rows, -columns / (rows - columns - 1), "formula")


def noise_by_shuffling(model: Any, data: Dataset, train: Ints, test: Ints) -> Noise:
    """The scores of a new copy of `model` on shuffled labels."""
    fit = data.fit(clone(model), train, test, shuffle=True)
    return Noise(fit.score_in, fit.score_out, "shuffled")


def typical_fold(training_rows: Sequence[int]) -> int:
    """The fold that stands best for the mean of all, given that the fit to noise falls about as 1/n."""
    noise = 1 / np.array(training_rows)
    return int(np.abs(noise - noise.mean()).argmin())
