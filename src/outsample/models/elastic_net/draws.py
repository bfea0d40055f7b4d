"""Everything random in a walk-forward. No draw depends on another year, or on other assets."""

from collections.abc import Sequence

import numpy as np
import xxhash

from outsample._core.arrays import Flags, Floats, Ints

BUCKETS = 64
"""Each year the assets are dealt into this many buckets, and a half of a training window is a set of buckets."""

# They keep the random streams of one seed and year apart.
_SIGNS_STREAM = 1
_HALVES_STREAM = 2


def asset_keys(assets: Sequence[str], seed: int) -> Ints:
    """A hash of each asset's name, so that its bucket does not depend on which other assets there are."""
    return np.array([xxhash.xxh3_64_intdigest(name.encode(), seed) for name in assets], np.uint64)


def buckets(keys: Ints, year: int) -> Ints:
    """The bucket of each asset in one year, by the SplitMix64 mixing function."""
    mixed = keys.astype(np.uint64) + np.uint64(year * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return ((mixed >> np.uint64(32)) % BUCKETS).astype(np.int32)


def signs(seed: int, year: int, flips: int, months: int) -> Floats:
    """Repeats × the first `months` of a year. Repeat 0 is the data as it is."""
    flipped = np.random.default_rng([seed, _SIGNS_STREAM, year]).random((months, flips)) < 0.5
    return np.vstack([np.ones(months), np.where(flipped.T, -1.0, 1.0)])


def halves(seed: int, year: int, pairs: int, sizes: Floats) -> Flags:
    """Pairs × buckets: the first half of each pair. Buckets of these `sizes` go in random order to the smaller half."""
    order = np.random.default_rng([seed, _HALVES_STREAM, year]).random((pairs, BUCKETS)).argsort(axis=1)
    in_first = np.zeros((pairs, BUCKETS), bool)
    lead = np.zeros(pairs)  # The rows of the first half, less those of the second.
    for bucket in order.T:
        first_is_smaller = lead <= 0
        in_first[np.arange(pairs), bucket] = first_is_smaller
        lead += np.where(first_is_smaller, sizes[bucket], -sizes[bucket])
    return in_first
