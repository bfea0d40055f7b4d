"""Finding a column that is the outcome, or another month's return, under another name."""

from collections.abc import Mapping

import numpy as np

from outsample._core.arrays import Floats, ratio, spans
from outsample.data._universe import Formations
from outsample.stats import centred_ranks

_MONTHS, _NAMES, _FEWEST_NAMES, _FEWEST_ROWS = 24, 200, 5, 100
_SAME = 0.95
_AHEAD = {1: "the outcome itself", 2: "the return two months ahead", 3: "the return three months ahead"}


def columns_that_leak(columns: Mapping[str, Floats], rows: Formations) -> list[str]:
    """A sentence for each column that orders assets as a future month's return does."""
    months = [month for month in spans(rows.edges) if month.stop - month.start >= _FEWEST_NAMES]
    picked = [
        np.arange(month.start, month.stop, -(-(month.stop - month.start) // _NAMES))
        for month in months[:: max(1, len(months) // _MONTHS)]
    ]
    if sum(map(len, picked)) < _FEWEST_ROWS:
        return []
    sample, edges = np.concatenate(picked), np.cumsum([0, *map(len, picked)])
    history = rows.history
    futures = {
        meaning: centred_ranks(history.ahead(history.fields["ret"], rows.cell[sample], ahead), edges)
        for ahead, meaning in _AHEAD.items()
    }
    found = []
    for name, values in columns.items():
        ranks = centred_ranks(values[sample], edges)
        for meaning, future in futures.items():
            both = ~np.isnan(ranks + future)
            a, b = ranks[both], future[both]
            likeness = ratio(a @ b, np.sqrt((a @ a) * (b @ b)))
            if both.sum() >= _FEWEST_ROWS and abs(likeness) > _SAME:
                found.append(
                    f"The column '{name}' is {meaning} (rank correlation {likeness:.2f}), which nobody "
                    f'knew at formation. Leave it out with ignore = ["{name}"], or correct its dates.'
                )
                break
    return found
