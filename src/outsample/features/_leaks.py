"""Finding a column that is the outcome, or another period's return, under another name."""

import math

import numpy as np

from outsample._core.arrays import Floats, ratio, spans
from outsample.market import Formations
from outsample.stats import centred_ranks

_SAMPLED_FORMATIONS = 24
_SAMPLED_NAMES = 200
_FEWEST_NAMES = 5
_FEWEST_ROWS = 100
_LEAK_CORRELATION = 0.95


class LeakFinder:
    """Sets a sample of a column's rows against the returns that followed them."""

    def __init__(self, rows: Formations) -> None:
        formations = [span for span in spans(rows.edges) if span.stop - span.start >= _FEWEST_NAMES]
        picked = [
            np.arange(span.start, span.stop, math.ceil((span.stop - span.start) / _SAMPLED_NAMES))
            for span in formations[:: max(1, len(formations) // _SAMPLED_FORMATIONS)]
        ]
        self._sample = np.concatenate([np.empty(0, int), *picked])
        self._edges = np.cumsum([0, *map(len, picked)])
        history = rows.history
        unit = history.schedule.unit
        meanings = ("the outcome itself", f"the return two {unit}s ahead", f"the return three {unit}s ahead")
        later = history.onward(history.fields["ret"], rows.cell[self._sample], len(meanings))
        self._futures = dict(zip(meanings, centred_ranks(later.T, self._edges), strict=True))

    def leak(self, name: str, values: Floats) -> str | None:
        """A sentence, if the column orders assets as a future period's return does."""
        ranks = centred_ranks(values[self._sample], self._edges)
        for meaning, future in self._futures.items():
            both = ~np.isnan(ranks + future)
            x = ranks[both]
            y = future[both]
            correlation = ratio(x @ y, np.sqrt((x @ x) * (y @ y)))
            if both.sum() >= _FEWEST_ROWS and abs(correlation) > _LEAK_CORRELATION:
                return (
                    f"The column '{name}' is {meaning} (rank correlation {correlation:.2f}), which nobody "
                    f'knew at formation. Leave it out with ignore = ["{name}"], or correct its dates.'
                )
        return None
