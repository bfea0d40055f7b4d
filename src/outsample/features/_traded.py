"""What a position earns from its fill to the next, where orders are filled after the close that gave them."""

from dataclasses import replace

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, kernel, or_zero, run_edges
from outsample.features._panel import Panel
from outsample.market import Fills


def as_traded(panel: Panel, fills: Fills, holdout_from: int | None) -> Panel:
    """The same rows, with the returns of holding from fill to fill as outcomes, and the factors of those spans.

    Models learn from these, since a pattern that ends before anyone can trade is worth nothing. The
    last holding of a year, and the last before the month `holdout_from`, is valued at that period's
    close, so that nothing a fold trains on comes after the fold's first forecast.
    """
    if fills.at_same_close:
        return panel
    history = panel.formations.history
    periods = np.arange(len(history.schedule))
    fold_edges = run_edges(history.schedule.fold_year(periods, holdout_from))
    last_of_fold = np.repeat(fold_edges[1:] - 1, np.diff(fold_edges))
    bars = fills.bars
    returns = np.full(history.edges[-1], np.nan)
    _compound_between_fills(
        history.edges,
        history.first.astype(np.int64),
        fills.closing_bars,
        fills.closing_bars[last_of_fold],
        bars.edges,
        bars.first.astype(np.int64),
        bars.returns,
        np.empty(0, np.float32) if bars.overnight is None else bars.overnight,
        np.empty(0, bool) if bars.member is None else bars.member,
        returns,
    )
    before_fill = fills.share_before_fill
    after_close = np.where(periods == last_of_fold, 0.0, np.roll(before_fill, -1))

    def over_holdings(values: Floats) -> Floats:
        return ((1 - before_fill) * values.T + after_close * or_zero(np.roll(values, -1, axis=0)).T).T

    factors = panel.factors
    traded_factors = replace(
        factors,
        first=0,
        values=over_holdings(factors.at(periods)),
        risk_free=over_holdings(factors.risk_free_at(periods)),
        others={name: over_holdings(factors.other_at(name, periods)) for name in factors.others},
    )
    return replace(panel, returns=returns, factors=traded_factors)


@kernel
def _compound_between_fills(
    cell_edges: Ints,
    first_period: Ints,
    closing_bars: Ints,
    fold_end_bars: Ints,
    bar_edges: Ints,
    first_bar: Ints,
    bar_returns: Floats,
    overnight: Floats,
    member: Flags,
    returns: Floats,
) -> None:
    """A name that cannot be bought has no return. One that cannot be sold is held until it trades again."""
    for asset in range(len(first_period)):
        bar_zero = bar_edges[asset] - first_bar[asset]
        for cell in range(cell_edges[asset] + 1, cell_edges[asset + 1]):
            period = first_period[asset] + cell - cell_edges[asset]
            entry = bar_zero + closing_bars[period - 1] + 1
            close = bar_zero + closing_bars[period]
            last = min(bar_zero + fold_end_bars[period], bar_edges[asset + 1] - 1)
            if not bar_edges[asset] <= entry <= min(close, last) or not bar_returns[entry] > -1:
                continue
            if len(member) and not member[entry]:
                continue
            earns = len(overnight) > 0 and not np.isnan(overnight[entry])
            growth = (1 + bar_returns[entry]) / (1 + np.float64(overnight[entry])) if earns else 1.0
            for bar in range(entry + 1, last + 1):
                if np.isnan(bar_returns[bar]):
                    continue
                earns = True
                sold_at_open = bar > close and len(overnight) > 0 and not np.isnan(overnight[bar])
                growth *= 1 + (np.float64(overnight[bar]) if sold_at_open else bar_returns[bar])
                if bar > close:
                    break
            if earns:
                returns[cell] = growth - 1
