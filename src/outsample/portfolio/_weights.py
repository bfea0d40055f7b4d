"""What a book is to hold after each formation, and the protocol of whatever decides that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from outsample._core.arrays import Flags, Floats, Ints, kernel, span_of_rows
from outsample._core.errors import InputError
from outsample.models import Forecasts


@dataclass(frozen=True, repr=False)
class Weights:
    """Target weights as shares of equity, by order. An order replaces the whole book, and between orders it drifts.

    Parameters
    ----------
    periods : ndarray of int
        The formation of each order, ascending.
    edges : ndarray of int
        Where each order's entries start, and the number of entries. An order with none sells everything.
    asset : ndarray of int
        Each entry's asset, by its place among the market's.
    weight : ndarray of float
        Each entry's weight; negative for a short.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import Weights
    >>> weights = Weights.from_table(np.array([[0.6, 0.4], [np.nan, np.nan], [0.0, 1.0]]))
    >>> weights.periods.tolist(), weights.weight.tolist()
    ([0, 2], [0.6, 0.4, 1.0])
    """

    periods: Ints
    edges: Ints
    asset: Ints
    weight: Floats

    @classmethod
    def of(cls, forecasts: Forecasts, weight: ArrayLike) -> "Weights":
        """From one weight for each forecast."""
        values = np.asarray(weight, float)
        if values.shape != forecasts.value.shape or not np.isfinite(values).all():
            raise InputError("A constructor must give one finite weight for each forecast. Give zero for none.")
        weights = cls(forecasts.periods, forecasts.edges, forecasts.asset, values)
        return weights if values.all() else weights.only(values != 0)

    @classmethod
    def from_table(cls, table: Floats) -> "Weights":
        """From formations × assets. A row of NaN is no order; in any other row, NaN is no position."""
        table = np.asarray(table, float)
        periods = np.flatnonzero(~np.isnan(table).all(axis=1))
        most_entries = len(periods) * table.shape[1]
        edges = np.zeros(len(periods) + 1, np.int64)
        asset = np.empty(most_entries + 1, np.int32)
        weight = np.empty(most_entries + 1)
        infinite = _compress(table, periods, edges, asset, weight)
        if infinite >= 0:
            raise InputError(f"A weight in row {infinite} is infinite. Give finite weights.")
        return cls(periods, edges, asset[: edges[-1]], weight[: edges[-1]])

    def __repr__(self) -> str:
        return f"Weights({len(self.weight):,} entries in {len(self.periods):,} orders)"

    @cached_property
    def order(self) -> Ints:
        """Each entry's place among the orders."""
        return span_of_rows(self.edges)

    def only(self, kept: Flags) -> "Weights":
        """The same orders, with only some of their entries."""
        places = np.flatnonzero(kept)
        return replace(
            self, edges=places.searchsorted(self.edges), asset=self.asset[places], weight=self.weight[places]
        )

    def until(self, formations: int) -> "Weights":
        """With an order at every formation from the first, up to so many. Those that are added sell everything."""
        periods = np.arange(self.periods[0] if len(self.periods) else formations, formations)
        edges = self.edges[self.periods.searchsorted(np.append(periods, formations))]
        return Weights(periods, edges, self.asset[: edges[-1]], self.weight[: edges[-1]])

    def by_order(self, values: Floats | Flags) -> Floats:
        """The sum of each order's values, given one for each entry."""
        sums = np.zeros(len(self.periods))
        filled = np.diff(self.edges) > 0
        sums[filled] = np.add.reduceat(values, self.edges[:-1][filled], dtype=float)
        return sums


@runtime_checkable
class Constructor(Protocol):
    """Anything that turns forecasts into weights. Give one as `book` under `[strategy]`.

    It is shown every date at once, so each formation's weights must depend on no later one's
    forecasts. outsample checks that by asking again with the later ones left out.

    Examples
    --------
    >>> import numpy as np
    >>> from outsample import Forecasts, Weights
    >>> class BySign:
    ...     def weights(self, forecasts):
    ...         return Weights.of(forecasts, 0.01 * np.sign(forecasts.value))
    >>> dates = np.array(["2020-01-31"], "datetime64[D]")
    >>> BySign().weights(Forecasts.from_table(np.array([[0.2, -0.1]]), dates, ["A", "B"])).weight.tolist()
    [0.01, -0.01]
    """

    def weights(self, forecasts: Forecasts) -> Weights:
        """Form the book at every formation.

        Parameters
        ----------
        forecasts : Forecasts
            One for each asset at each formation.

        Returns
        -------
        Weights
            Usually `Weights.of(forecasts, values)`, with a value for each forecast.
        """


@kernel
def _compress(table: Floats, rows: Ints, edges: Ints, asset: Ints, weight: Floats) -> int:
    """Keep the weights in some `rows` that are neither zero nor NaN. Returns a row with an infinite one, or −1."""
    count = np.uint64(0)
    # Every cell is written, and the next overwrites it unless it counts. That is faster than a branch.
    for order, row in enumerate(rows):
        infinite = False
        for column in range(table.shape[1]):
            value = table[np.uint64(row), column]
            asset[count] = column
            weight[count] = value
            count += np.uint64(abs(value) > 0)
            infinite |= abs(value) == np.inf
        if infinite:
            return int(row)
        edges[order + 1] = count
    return -1
