"""What each row would have earned if a flaw in the data were taken out. A book's weights stay as they were."""

import numpy as np

from outsample import stats
from outsample._core.arrays import Flags, Floats, Ints, or_zero, spans
from outsample.features import Panel
from outsample.market import Fills
from outsample.models import FoldData

LARGEST = 10
_UNFILLED_ORDERS = 2
# A close that is off by 2× shows as a return beyond these.
_BAD_TICK_UP = 0.6
_BAD_TICK_DOWN = -0.375


def stressed_changes(data: FoldData, fills: Fills, missing_delisting: float) -> dict[str, Floats]:
    """For each doubt that can arise: the change in each row's residual, where a missing one is zero."""
    panel = data.panel
    changes = {}
    if fills.may_get_own_close:
        fields = panel.formations.history.fields
        last = [panel.formations.by_row(fields[name]) for name in ("ret", "final_day") if name in fields]
        changes["own close"] = without_last_return(data.residuals.residual, last, panel.edges)
    elif fills.bars.overnight is not None:
        changes["own close"] = _without_repeated_opens(data, fills)
    changes["missing delistings"] = _with_delistings(panel, fills, missing_delisting)
    return changes


def without_last_return(outcome: Floats, last_returns: list[Floats], edges: Ints) -> Floats:
    """The change in each outcome that makes any book neutral to the last returns, between each pair of `edges`.

    Noise in a close is in the last return and, reversed, in the next. It may be small and
    everywhere (a bounce), rare and large (a bad tick), or a price that did not move (stale), so
    each of those shapes is regressed out. Noise also lifts a name's mean return, by its variance.
    Weighting by the last gross return takes that out (Asparouhova, Bessembinder and Kalcheva).
    """
    change = np.zeros(len(outcome), np.float32)
    ranks = [or_zero(stats.centred_ranks(last, edges)) for last in last_returns]
    for rows in spans(edges):
        shapes: list[np.ndarray] = []
        for last, rank in zip(last_returns, ranks, strict=True):
            move = last[rows]
            shapes += [rank[rows], or_zero(move), move == 0, move > _BAD_TICK_UP, move < _BAD_TICK_DOWN]
        exposures = np.array(shapes, float)
        earned = or_zero(outcome[rows])
        degrees = len(earned) - 1
        if degrees <= len(shapes):
            continue
        exposures -= exposures.mean(axis=1, keepdims=True)
        growth = 1 + or_zero(last_returns[-1][rows]).clip(-0.5, 1)
        earned = earned - earned.mean()
        weighted = earned * growth / growth.mean()
        slopes, _, used, _ = np.linalg.lstsq(exposures @ exposures.T, exposures @ weighted, 1e-12)
        # Each regressor also takes one name's worth of any true signal, which is put back.
        change[rows] = (weighted - weighted.mean() - slopes @ exposures) * degrees / (degrees - used) - earned
    return change


def _without_repeated_opens(data: FoldData, fills: Fills) -> Floats:
    """An order that was filled at an open that equals the signal's close earns nothing."""
    panel = data.panel
    rows = np.flatnonzero(~np.isnan(data.residuals.residual))
    rows = rows[fills.repeats_close(fills.bars.place(panel.asset[rows], fills.closing_bars[panel.period[rows]] + 1))]
    change = np.zeros(len(panel.complete), np.float32)
    change[rows] = -data.residuals.residual[rows]
    return change


def _with_delistings(panel: Panel, fills: Fills, loss: float) -> Floats:
    history = panel.formations.history
    row_of_cell = panel.formations.row_of_cell
    held = np.append(panel.complete, False)
    cells = history.vanishing
    if not fills.at_same_close:
        # An order from a name's last closes is never filled, so it is the last one that was which takes the loss.
        held[:-1] &= ~np.isnan(panel.outcome)
    # A name's last row is often incomplete because it is about to go, which nobody knew. Then an earlier one pays.
    for _ in range(1 if fills.at_same_close else 1 + _UNFILLED_ORDERS):
        cells = np.where(held[row_of_cell[cells]] | (history.age[cells] == 0), cells, cells - 1)
    rows = row_of_cell[cells]
    rows = rows[rows < len(panel.complete)]
    change = np.zeros(len(panel.complete), np.float32)
    change[rows] = loss * (1 + or_zero(panel.outcome[rows]))
    return change


def largest_outcomes(outcome: Floats, among: Flags) -> Ints:
    """The places of the ten outcomes that are largest in size, `among` some."""
    size = np.where(among, or_zero(np.abs(outcome)), -1)
    largest = np.argpartition(-size, min(LARGEST, len(size)) - 1)[:LARGEST]
    return largest[among[largest]]
