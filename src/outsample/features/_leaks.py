"""Finding a column that is the outcome, or another month's return, under another name."""

import numpy as np

from outsample._core.arrays import Floats, ratio, spans
from outsample.market import Formations
from outsample.stats import centred_ranks

_MONTHS, _NAMES, _FEWEST_NAMES, _FEWEST_ROWS = 24, 200, 5, 100
_SAME = 0.95
_AHEAD = ("the outcome itself", "the return two months ahead", "the return three months ahead")


class LeakFinder:
    """Sets a sample of a column's rows against the returns that followed them."""

    def __init__(self, rows: Formations) -> None:
        months = [month for month in spans(rows.edges) if month.stop - month.start >= _FEWEST_NAMES]
        picked = [
            np.arange(month.start, month.stop, -(-(month.stop - month.start) // _NAMES))
            for month in months[:: max(1, len(months) // _MONTHS)]
        ]
        self._sample, self._edges = np.concatenate([np.empty(0, int), *picked]), np.cumsum([0, *map(len, picked)])
        later = rows.history.onward(rows.cell[self._sample], len(_AHEAD))
        self._futures = dict(zip(_AHEAD, centred_ranks(later.T, self._edges), strict=True))

    def leak(self, name: str, values: Floats) -> str | None:
        """A sentence, if the column orders assets as a future month's return does."""
        ranks = centred_ranks(values[self._sample], self._edges)
        for meaning, future in self._futures.items():
            both = ~np.isnan(ranks + future)
            a, b = ranks[both], future[both]
            likeness = ratio(a @ b, np.sqrt((a @ a) * (b @ b)))
            if both.sum() >= _FEWEST_ROWS and abs(likeness) > _SAME:
                return (
                    f"The column '{name}' is {meaning} (rank correlation {likeness:.2f}), which nobody "
                    f'knew at formation. Leave it out with ignore = ["{name}"], or correct its dates.'
                )
        return None
