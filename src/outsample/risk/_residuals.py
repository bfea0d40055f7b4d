"""Loadings frozen at each formation, and the return of the hedged position."""

from dataclasses import dataclass

import numpy as np

from outsample._core.arrays import Floats, or_zero, ratio, spans
from outsample.features import Panel
from outsample.risk._loadings import LoadingMethod, frozen_loadings
from outsample.risk._tilts import add_tilts


@dataclass(frozen=True)
class Residuals:
    """By row of a panel. Warm-up rows, from before any fit exists, are NaN."""

    loadings: Floats
    """Rows × factors."""
    residual: Floats
    """The outcome less loadings · factors, and less the sector's mean if neutral. Nobody can trade an intercept."""
    sector_means: Floats | None
    """Formations × sectors: that mean. None unless the panel is sector-neutral."""


def estimate_loadings(panel: Panel, method: LoadingMethod) -> Floats:
    """Rows × factors, as they were known at each formation."""
    factors = panel.factors.at(panel.formations.periods + 1)
    excess = panel.winsorized_outcome()
    loadings = frozen_loadings(panel.formations, excess, factors, method)
    if method.shrunk:
        add_tilts(panel, excess, factors, loadings)
    return loadings


def residualize(panel: Panel, loadings: Floats) -> Residuals:
    """What each row earns once its loadings are hedged."""
    factors = panel.factors.at(panel.formations.periods + 1)
    residual = panel.outcome.copy()
    for rows, earned in zip(spans(panel.edges), factors, strict=True):
        residual[rows] -= np.einsum("ni,i->n", loadings[rows], earned)
    if not (panel.sector_neutral and panel.sectors):
        return Residuals(loadings, residual, sector_means=None)
    # Shorting the sector's equal-weighted residual is a hedge that someone could hold. Nobody knows at the
    # formation which names will have no outcome, so they count as earning zero.
    groups = panel.sectors.groups
    group_count = len(factors) * len(panel.sectors.names)
    totals = np.bincount(groups, or_zero(residual), group_count)
    means = or_zero(ratio(totals, np.bincount(groups, minlength=group_count)))
    return Residuals(loadings, residual - means[groups], sector_means=means.reshape(len(factors), -1))
