from itertools import combinations

import numpy as np
import pytest
from scipy.stats import rankdata

from outsample import InputError, stats
from outsample.stats import SharpeSample


def test_the_published_deflated_sharpe():
    found = SharpeSample(2.5 / 250**0.5, 1250, -3, 10).deflated(100, 0.5 / 250)
    assert (found.threshold, found.probability) == pytest.approx((0.1132, 0.9004), abs=1e-4)
    assert SharpeSample(2.5 / 250**0.5, 1250).deflated(88, 0.5 / 250).probability == pytest.approx(0.9505, abs=1e-4)


def test_the_published_track_records_and_probabilistic_sharpe():
    years = [SharpeSample(2 / n**0.5, 0).track_record(1 / n**0.5) / n for n in (252, 52, 12)]
    assert years == pytest.approx([2.73, 2.83, 3.24], abs=0.005)
    assert SharpeSample(2 / 12**0.5, 0, -0.72, 5.78).track_record(1 / 12**0.5) == pytest.approx(59.895, abs=0.001)
    assert [
        SharpeSample(0.458, 24, -2.448, 10.164).probability(),
        SharpeSample(0.458, 24).probability(),
    ] == pytest.approx([0.913, 0.982], abs=0.001)


def test_padding_one_trial_and_a_constant_return():
    returns = np.random.default_rng(0).normal(0.001, 0.01, 250)
    assert stats.deflated_sharpe(np.append(returns, [np.nan] * 250), 100, 0.002) == stats.deflated_sharpe(
        returns, 100, 0.002
    )
    assert stats.deflated_sharpe(returns, 1).probability == stats.probabilistic_sharpe(returns)
    assert np.isnan(stats.deflated_sharpe([0.001] * 250, 10).probability)


@pytest.mark.parametrize("trials", [2, 5, 12])
def test_pbo_is_that_of_a_plain_loop(trials):
    returns = np.random.default_rng(trials).normal(0, 0.01, (160, trials))
    returns[:, -1] = returns[:, 0] if trials > 5 else returns[:, -1]
    counts = []
    for chosen in combinations(range(8), 4):
        inside = np.isin(np.arange(160) // 20, chosen)
        train, test = (part.mean(axis=0) / part.std(axis=0, ddof=1) for part in (returns[inside], returns[~inside]))
        share = rankdata(test)[train.argmax()] / (trials + 1)
        counts.append(1.0 if share < 0.5 else 0.5 if share == 0.5 else 0.0)
    assert stats.pbo(returns, 8).probability == pytest.approx(np.mean(counts))


def test_five_trials_without_skill_give_a_half_and_a_real_winner_none():
    random = np.random.default_rng(0)
    assert np.mean([stats.pbo(random.normal(size=(80, 5)), 8).probability for _ in range(600)]) == pytest.approx(
        0.5, abs=0.03
    )
    assert stats.pbo(random.normal(size=(800, 20)) + 0.5 * (np.arange(20) == 3)).probability == 0


@pytest.mark.parametrize(
    ("shape", "blocks", "cause"), [((100, 1), 16, "two or more"), ((100, 5), 7, "even"), ((1000, 5), 40, "up to 22")]
)
def test_pbo_refuses_what_it_cannot_do(shape, blocks, cause):
    with pytest.raises(InputError, match=cause):
        stats.pbo(np.zeros(shape), blocks)
