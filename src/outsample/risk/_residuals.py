"""Loadings frozen at each formation, and the return of the hedged position."""

from dataclasses import dataclass

import numpy as np

from outsample._core.arrays import Floats, demeaned, or_zero, spans
from outsample.features import Panel
from outsample.models import Model
from outsample.risk._loadings import frozen_loadings
from outsample.risk._tilts import add_tilts


@dataclass(frozen=True)
class Residuals:
    """By row of the panel. Warm-up rows, from before any fit exists, are NaN."""

    loadings: Floats
    hedge: Floats
    """Loadings · next month's factors, plus the sector's mean residual if neutral. Nobody can trade an intercept."""
    residual: Floats
    """Outcome − hedge."""


def residualize(panel: Panel, settings: Model) -> Residuals:
    assert panel.factors is not None
    factors = panel.factors.at(panel.formations.months + 1)
    loadings = frozen_loadings(panel.edges, panel.asset, panel.winsorized, factors, settings)
    if settings.loadings == "shrunk":
        add_tilts(panel, factors, loadings)
    hedge = np.empty(len(loadings))
    for rows, earned in zip(spans(panel.edges), factors, strict=True):
        hedge[rows] = np.einsum("ni,i->n", loadings[rows], earned)
    if panel.sector_neutral and panel.sectors:
        # Shorting the sector's equal-weighted residual is a hedge that someone could hold.
        left = or_zero(panel.outcome - hedge)
        hedge += left - demeaned(left, panel.sectors.groups)
    return Residuals(loadings, hedge, panel.outcome - hedge)
