"""What the simulated markets share.

Each array is periods × slots. A slot holds one asset at a time, and `listed` flags the period in which a
new asset takes it.
"""

import numpy as np

from outsample._core.arrays import Flags, Floats, Ints, or_zero

FIRST_ASSET = 10_001
_HIGHEST_PRICE = 150
_LOWEST_PRICE = 1


def listings(leaves: Flags) -> tuple[Flags, Ints]:
    """`listed` and each cell's asset number, when a new asset takes a slot in the period after one `leaves` it."""
    listed = np.vstack([np.ones(leaves.shape[1], bool), leaves[:-1]])
    count = listed.cumsum().reshape(listed.shape)
    return listed, np.maximum.accumulate(np.where(listed, count, 0)) + (FIRST_ASSET - 1)


def autoregressive(random: np.random.Generator, listed: Flags, memory: float) -> Floats:
    """A standard normal AR(1) for each slot, which starts afresh with each new asset."""
    values = random.standard_normal(listed.shape)
    for period in range(1, len(values)):
        drifted = memory * values[period - 1] + np.sqrt(1 - memory**2) * values[period]
        values[period] = np.where(listed[period], values[period], drifted)
    return values


def traded_prices(random: np.random.Generator, listed: Flags, returns: Floats) -> tuple[Floats, Floats]:
    """Prices as traded and shares in issue, with a split whenever a price gets high or low."""
    price = np.exp(random.normal(3.2, 0.6, listed.shape))
    shares = 1000 * np.ceil(np.exp(random.normal(10, 1.2, listed.shape)))
    for period in range(1, len(price)):
        grown = price[period - 1] * (1 + or_zero(returns[period]))
        split = np.where(grown > _HIGHEST_PRICE, 2.0, np.where(grown < _LOWEST_PRICE, 0.1, 1.0))
        price[period] = np.where(listed[period], price[period], grown / split)
        shares[period] = np.where(listed[period], shares[period], 1000 * np.ceil(shares[period - 1] * split / 1000))
    return np.round(price, 4), shares
