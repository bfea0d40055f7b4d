"""Every asset's return on every bar, laid out for a book to be simulated on."""

from dataclasses import dataclass, replace

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class BarReturns:
    """The flat arrays run asset by asset, which is how a held position reads them."""

    days: Ints
    first: Ints
    """Each asset's first bar."""
    edges: Ints
    """Where each asset's stretch of the flat arrays starts, and their length."""
    returns: Floats
    """From close to close, delisting returns included.

    NaN on a bar without a good quote, zero on an asset's first quote, and the whole move since the
    last good quote when it trades again. NaN from the day of a break to the end of that month.
    """
    overnight: Floats | None
    """From the last close to the open, and NaN without a usable open. None if the file has no opens."""
    member: Flags | None
    open_share: Floats
    """By bar, the share of the quoted names that have a usable open."""

    @property
    def table(self) -> Floats:
        """`returns` as bars × assets, without a copy. Every asset must span all bars."""
        return self.returns.reshape(len(self.first), len(self.days)).T

    def with_table(self, table: Floats) -> "BarReturns":
        """With other returns, as bars × assets. The real opens would not fit those closes, so it has none."""
        returns = np.asarray(table, np.float64).ravel(order="F")
        return replace(self, returns=returns, overnight=None, open_share=np.zeros(len(self.days)))

    def place(self, asset: Ints, bar: Ints) -> Ints:
        """In the flat arrays."""
        return self.edges[asset] - self.first[asset] + bar
