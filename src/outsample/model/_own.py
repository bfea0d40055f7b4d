"""A user's own regressor in place of the elastic net, on the same partialled rows and cuts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from outsample._core.arrays import Floats, Ints
from outsample._core.calendar import month_label
from outsample._core.errors import InputError, StrategyError
from outsample._core.progress import Progress
from outsample.data import Panel
from outsample.model._design import Design
from outsample.model._moments import PERCENT
from outsample.model._residuals import Residuals
from outsample.model._settings import Model
from outsample.model._walk import Fit


def with_own_forecasts(
    make_model: Callable[[], Any],
    panel: Panel,
    residuals: Residuals,
    fits: Sequence[Fit],
    settings: Model,
    progress: Progress,
) -> list[Fit]:
    """The cuts with the forecasts of `make_model()`. It sees unit-scale columns, and residuals in decimals."""
    design, target = Design(panel, residuals, settings, fits[-1].cut), panel.winsorized - residuals.hedge
    own: list[Fit] = []
    controls = design.controls
    for fit in fits:
        progress("Fitting your model", len(own), len(fits))
        centre, usable = np.concatenate([np.zeros(controls), fit.mean, [0.0]]), np.isfinite(fit.problem.scale)
        train: Ints = np.concatenate([design.trainable[year] for year in fit.cut.train_years])
        block = design.gather(design.slab(train), train, centre, target[train])
        slopes = np.linalg.lstsq(block[:controls] @ block[:controls].T, block[:controls] @ block[controls:].T)[0]
        for row, slope in zip(block[controls:], slopes.T, strict=True):
            row -= slope @ block[:controls]
        test = design.gather(design.slab(fit.rows), fit.rows, centre, np.zeros(len(fit.rows)))
        seen, unseen = ((each[controls:-1][usable] / fit.problem.scale[usable, None]).T for each in (block, test))
        own.append(replace(fit, forecast=_forecast(make_model, seen, block[-1] / PERCENT, unseen, settings.seed, fit)))
    progress("Fitting your model", 1, 1)
    return own


def _forecast(make_model: Callable[[], Any], X: Floats, y: Floats, later: Floats, seed: int, fit: Fit) -> Floats:
    where = f"on the cut trained to {month_label(fit.cut.train_end)}"
    try:
        model = make_model()
        # An unseeded model would give other numbers under the same tag.
        unseeded = [
            key
            for key, value in getattr(model, "get_params", dict)().items()
            if key.endswith("random_state") and value is None
        ]
        if unseeded:
            model.set_params(**dict.fromkeys(unseeded, seed))
        model.fit(X, y)
        forecast = np.asarray(model.predict(later), float).ravel()
    except Exception as error:
        raise StrategyError(f"Your model failed {where}", error) from error
    if forecast.shape != (len(later),) or not np.isfinite(forecast).all():
        raise InputError(
            f"Your model did not give one finite forecast for each row {where}. Correct its predict method."
        )
    return forecast
