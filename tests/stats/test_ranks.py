import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from outsample import stats


@given(st.lists(st.sampled_from([-1.0, 0.0, 0.5, 1e12, 1e12 + 1, np.nan]), min_size=1, max_size=40))
def test_ranks_are_scipys_centred_on_zero(values):
    ranks = rankdata(values, nan_policy="omit")
    expected = (ranks - 0.5) / max(1, np.isfinite(values).sum()) - 0.5
    np.testing.assert_allclose(stats.centred_ranks(np.array(values)), expected, atol=1e-7)


def test_deciles_without_ties_are_plain_slices():
    scores, values = np.random.default_rng(0).normal(size=(2, 200))
    np.testing.assert_allclose(
        stats.quantile_means(scores, values), values[scores.argsort()].reshape(10, 20).mean(axis=1)
    )


@given(st.permutations(range(40)))
def test_a_signal_of_mostly_zeros_gives_the_same_deciles_in_any_row_order(order):
    scores, values = np.array([-1.0] * 2 + [0.0] * 36 + [1.0] * 2), np.arange(40.0)
    means = stats.quantile_means(scores[order], values[order])
    # The lowest decile is two rows at -1, and two rows' worth of the tied zeros.
    assert means == pytest.approx([(0.5 + 19.5) / 2, *[19.5] * 8, (38.5 + 19.5) / 2])


def test_ranks_tell_apart_values_that_differ_in_their_last_bits():
    random = np.random.default_rng(0)
    values = np.stack([1e15 + random.permutation(3000), random.choice([-0.0, 0.0, -5e-324, 1, np.nan, -np.nan], 3000)])
    edges = np.array([0, 1, 1, 1200, 3000])
    for row, ranks in zip(values, stats.centred_ranks(values, edges), strict=True):
        groups = pd.Series(row).groupby(np.searchsorted(edges, np.arange(3000), "right"))
        np.testing.assert_allclose(ranks, (groups.rank() - 0.5) / groups.transform("count") - 0.5, atol=1e-7)
