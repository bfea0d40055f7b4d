"""A user's own regressor in place of the elastic net, on the same partialled rows and cuts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from outsample._core.arrays import Floats, Ints
from outsample._core.dates import month_label
from outsample._core.errors import InputError, StrategyError
from outsample._core.progress import Progress
from outsample._core.workers import spread
from outsample.features import Panel
from outsample.models._settings import Model
from outsample.models.elastic_net.design import Design
from outsample.models.elastic_net.moments import PERCENT
from outsample.models.elastic_net.walk_forward import Fit
from outsample.risk import Residuals


class _Task(NamedTuple):
    """One cut, with its rows as stretches of the shared block."""

    train: slice
    test: slice
    mean: Floats
    scale: Floats
    train_end: int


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
    rows = np.concatenate(list(design.forecastable.values()))
    block = design.gather(design.slab(rows), rows, np.zeros(design.controls + len(panel.columns) + 1), target[rows])

    def stretch(first: Ints, last: Ints) -> slice:
        return slice(rows.searchsorted(first[0]), rows.searchsorted(last[-1]) + 1)

    tasks = [
        _Task(
            stretch(design.trainable[fit.cut.train_years[0]], design.trainable[fit.cut.train_years[-1]]),
            stretch(fit.rows, fit.rows),
            fit.mean,
            fit.problem.scale,
            fit.cut.train_end,
        )
        for fit in fits
    ]
    # Processes, since a user's model may hold the interpreter's lock or seed a global generator.
    forecasts = spread(
        partial(_forecast, make_model, block, design.controls, settings.seed), tasks, block.nbytes, "loky"
    )
    own: list[Fit] = []
    progress("Fitting your model", 0, len(fits))
    for forecast, fit in zip(forecasts, fits, strict=True):
        own.append(replace(fit, forecast=forecast))
        progress("Fitting your model", len(own), len(fits))
    return own


def _forecast(make_model: Callable[[], Any], block: Floats, controls: int, seed: int, task: _Task) -> Floats:
    usable = np.isfinite(task.scale)
    mean, scale = task.mean[usable, None], task.scale[usable, None]
    columns = controls + np.flatnonzero(usable)
    known = task.train.start + np.flatnonzero(~np.isnan(block[-1, task.train]))
    hedged, seen = np.asarray(block[:controls, known]), np.asarray(block[np.ix_([*columns, -1], known)])
    seen[:-1] -= mean
    for row, slope in zip(seen, np.linalg.lstsq(hedged @ hedged.T, hedged @ seen.T)[0].T, strict=True):
        row -= slope @ hedged
    seen[:-1] /= scale
    later = ((np.asarray(block[columns, task.test]) - mean) / scale).T
    where = f"on the cut trained to {month_label(task.train_end)}"
    try:
        model = make_model()
        # An unseeded model would give other numbers under the same tag.
        settings: dict[str, Any] = getattr(model, "get_params", dict)()
        if unseeded := [key for key, value in settings.items() if key.endswith("random_state") and value is None]:
            model.set_params(**dict.fromkeys(unseeded, seed))
        model.fit(seen[:-1].T, seen[-1] / PERCENT)
        forecast = np.asarray(model.predict(later), float).ravel()
    except Exception as error:
        raise StrategyError.of(f"Your model failed {where}", error) from error
    if forecast.shape != (len(later),) or not np.isfinite(forecast).all():
        raise InputError(
            f"Your model did not give one finite forecast for each row {where}. Correct its predict method."
        )
    return forecast
