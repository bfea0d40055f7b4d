import numpy as np
import polars as pl
import pytest
from helpers import market, month_ends, panel_of

from outsample.data import Characteristics as Source
from outsample.data import Factors, Returns, Universe, build_panel, read_prices
from outsample.model import residualize

FACTOR = [1.2, -0.6, 0.8, 0.1, -1.4, 0.5, 1.0, -0.2]
ASSETS = {
    "A": ([1.8, -0.9, 1.1, 0.3, -2.0, 0.9, 1.6, -0.1], 1.4679),
    "B": ([0.4, 0.1, 0.6, 0.2, -0.5, 0.4, 0.3, 0.2], 0.3268),
    "C": ([2.1, -1.1, 1.4, 0.0, -2.2, 1.0, 1.8, -0.4], 1.7058),
    "D": ([0.9, -0.4, 0.7, 0.4, -1.1, 0.6, 0.8, 0.0], 0.7750),
    "E": ([1.5, -0.2, 0.9, 0.2, -1.6, 0.7, 1.2, -0.1], 1.1027),
    "F": ([0.2, 0.3, 0.5, 0.1, -0.3, 0.4, 0.2, 0.3], 0.1709),
}


def test_loadings_match_the_worked_table_and_no_intercept_is_subtracted():
    # A month before the eight gives the first formation. The month after earns 0 on a factor of 1%.
    dates = month_ends("2020-01", 10)
    returns = pl.concat(
        pl.DataFrame({"date": dates, "asset": name, "ret": [0.1, *ret, 0.0]}) for name, (ret, _) in ASSETS.items()
    )
    factors = pl.DataFrame({"date": dates, "market": [0.0, *FACTOR, 1.0], "RF": 0.0})
    panel = panel_of(
        {"path": returns, "units": "percent"},
        factors={"path": factors, "units": "percent"},
        universe={"winsorize": 0.0},
        model={"pooled_months": 7},
    )
    last = panel.filter(date=dates[-2])
    assert (-100 * last["residual"]).to_list() == pytest.approx([loading for _, loading in ASSETS.values()], abs=5e-5)


def test_loadings_match_a_plain_loop_with_pooling():
    simulated = market(names=25, years=6)
    prices = read_prices(Returns(path=simulated.returns), Factors(path=simulated.factors), None, ".")
    panel = build_panel(prices, Universe(), [Source(path=simulated.signals)], ".").panel
    found = residualize(panel, 14)
    factors, seen = panel.factors.at(panel.month + 1), ~np.isnan(panel.outcome)
    kinds = set()
    for row in range(0, len(panel.month), 7):
        past = [
            np.flatnonzero(seen & (panel.asset == asset) & (panel.month < panel.month[row]))
            for asset in range(len(panel.assets))
        ]
        own = past[panel.asset[row]]
        groups = [own] if len(own) > 14 else [rows[:14] for rows in past if len(rows)]
        rows = np.concatenate([*groups, np.empty(0, int)])
        design = np.column_stack([factors[rows], *(np.isin(rows, group) for group in groups)])
        if len(rows) < design.shape[1] or np.linalg.matrix_rank(design) < design.shape[1]:
            kinds.add("warm-up")
            assert np.isnan(found.residual[row])
            continue
        kinds.add("own" if len(own) > 14 else "pooled")
        slopes = np.linalg.lstsq(design, panel.winsorized[rows])[0][:4]
        np.testing.assert_allclose(found.loadings[row], slopes, atol=1e-8)
        np.testing.assert_allclose(found.residual[row], panel.outcome[row] - slopes @ factors[row], atol=1e-9)
    assert kinds == {"warm-up", "own", "pooled"}
