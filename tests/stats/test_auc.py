import numpy as np
import polars as pl
import pytest
from helpers import REAL, needs_real_data
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from outsample import InputError, stats


def test_the_published_auc_of_the_wfns_grades():
    grades = np.concatenate([np.repeat(range(1, 6), counts) for counts in ([37, 20, 3, 8, 4], [2, 12, 1, 8, 18])])
    found = stats.auc([0] * 72 + [1] * 41, grades)
    assert (found.value, found.variance) == pytest.approx((0.8236788618, 0.00146991470882), rel=1e-9)


@needs_real_data
@pytest.mark.parametrize(("marker", "z", "p"), [("wfns", 2.20898359, 0.02717578), ("ndka", -1.39077003, 0.16429518)])
def test_the_published_paired_comparisons(marker, z, p):
    rows = pl.read_csv(REAL / "reference" / "aSAH.csv")
    poor, s100b = rows["outcome"] == "Poor", stats.auc(rows["outcome"] == "Poor", rows["s100b"])
    assert (s100b.value, s100b.variance) == pytest.approx((0.7313685637, 0.00266868245717), rel=1e-9)
    found = stats.compare_auc(poor, rows[marker], rows["s100b"])
    assert (found.z, found.p_value) == pytest.approx((z, p), abs=1e-7)


@given(
    st.lists(st.tuples(st.booleans(), st.integers(-2, 3)), min_size=2, max_size=40).filter(
        lambda rows: len({r[0] for r in rows}) == 2
    )
)
def test_ties_count_half_as_in_scikit_learn(rows):
    labels, scores = map(np.array, zip(*rows, strict=True))
    for each in (scores, scores / 7):
        assert stats.auc(labels, each).value == pytest.approx(roc_auc_score(labels, scores))


def test_the_clustered_variance_is_the_true_one_when_months_move_together():
    random, month, found = np.random.default_rng(0), np.repeat(range(60), 100), []
    for _ in range(300):
        scores = random.normal(size=6000)
        found.append(stats.auc(scores * random.normal(0, 0.4, 60)[month] + random.normal(size=6000) > 0, scores, month))
    truth = np.var([each.value for each in found])
    assert np.mean([each.clustered_variance for each in found]) == pytest.approx(truth, rel=0.2)
    assert found[0].variance < truth / 3


def test_an_unresolved_label_is_missing_and_one_class_is_an_error():
    assert stats.auc([0, 1, np.nan], [1, 2, 3]).value == 1
    for labels, cause in (([1, 1, 1], "one class"), ([0, 1, 2], "0 and 1"), ([0, 1], "differ in length")):
        with pytest.raises(InputError, match=cause):
            stats.auc(labels, [1, 2, 3])
