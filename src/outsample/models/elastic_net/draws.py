"""Everything random in a walk-forward. No draw depends on another year, or on other assets."""

from collections.abc import Sequence

import numpy as np
import xxhash

from outsample._core.arrays import Flags, Floats, Ints

BUCKETS = 64


def asset_keys(assets: Sequence[str], seed: int) -> Ints:
    return np.array([xxhash.xxh3_64_intdigest(name.encode(), seed) for name in assets], np.uint64)


def buckets(keys: Ints, year: int) -> Ints:
    """The bucket of each asset's block in one year, by the SplitMix64 mixing function."""
    mixed = keys.astype(np.uint64) + np.uint64(year * 0x9E3779B97F4A7C15 % 2**64)
    for shift, odd in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(odd)
    return ((mixed >> np.uint64(32)) % BUCKETS).astype(np.int32)


def signs(seed: int, year: int, flips: int, months: int) -> Floats:
    """Repeats × the first `months` of a year. Repeat 0 is the data as it is."""
    drawn = np.random.default_rng([seed, 1, year]).random((months, flips)) < 0.5
    return np.vstack([np.ones(months), np.where(drawn.T, -1.0, 1.0)])


def halves(seed: int, year: int, pairs: int, sizes: Floats) -> Flags:
    """Pairs × buckets: the first half of each pair. Buckets go in random order to the smaller."""
    order = np.random.default_rng([seed, 2, year]).random((pairs, BUCKETS)).argsort(axis=1)
    first, lead = np.zeros((pairs, BUCKETS), bool), np.zeros(pairs)
    for bucket in order.T:
        first[np.arange(pairs), bucket] = behind = lead <= 0
        lead += np.where(behind, sizes[bucket], -sizes[bucket])
    return first
