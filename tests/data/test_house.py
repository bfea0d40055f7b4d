import numpy as np
import polars as pl
import pytest
from helpers import by_month, checked, findings, flat_returns, market, panel_of, scrambled_after, study_of, write


def test_revision_breadth_counts_three_months_and_no_coverage_is_missing():
    text = "ticker,anndats,analyst\nA,2018-02-10,1\nA,2018-02-10,2\nA,2018-02-10,2\nA,2018-04-30,1\n"
    panel = panel_of(
        flat_returns(assets=("A", "B")), {"path": write("revisions.csv", text), "house": "revision_breadth"}
    )
    counts = by_month(panel, "revision_breadth")
    assert list(counts.values()) == [2, 2, 2, 1, 1, 1] + [0] * 9
    assert (min(counts), panel["asset"].unique().to_list()) == ("2018-02", ["A"])


def test_revenue_concentration_breaks_when_the_segments_change():
    ends = flat_returns()["date"][2::3][:10]
    rows = [
        ("A", end, *each)
        for at, end in enumerate(ends)
        for each in ({"cars": 6 + at, "parts": 4} if at < 5 else {"cars": 5, "vans": 5}).items()
    ]
    segments = pl.DataFrame(rows, ["asset", "period_end", "segment", "sales"], orient="row")
    result = checked(flat_returns(), {"path": segments, "house": "revenue_concentration"})
    shares = by_month(result.panel, "revenue_concentration")
    assert (shares["2019-04"], shares["2019-07"]) == pytest.approx((30 / 46, 34 / 50))
    assert [month for month in shares if month < "2020-08"] == [f"2019-0{n}" for n in range(4, 10)] + ["2020-07"]
    assert "1 break where the segments changed: A in 2019-06-30." in result.audit.readings[1].facts


def news():
    random, factors = np.random.default_rng(0), market().factors
    macro = factors.select("date", rate=random.normal(size=factors.height))
    polarity = pl.concat(
        factors.select(
            "date",
            sector=pl.lit(sector),
            polarity=10 * pl.col("Mkt-RF") + macro["rate"] + random.normal(size=factors.height),
        )
        for sector in ("odd", "even")
    )
    sectors = market().returns.group_by("asset").agg(start=pl.col("date").min())
    sectors = sectors.with_columns(
        sector=pl.when(pl.col("asset") % 2 == 1).then(pl.lit("odd")).otherwise(pl.lit("even"))
    )
    return {"path": polarity, "house": "news_leftover", "sectors": sectors, "macro": macro}


def test_the_news_leftover_is_a_regression_on_the_past_alone():
    source, factors = news(), market().factors
    panel = panel_of(market().returns, source, factors=factors)
    design = np.column_stack([np.ones(50), factors["Mkt-RF"][:50], source["macro"]["rate"][:50]])
    polarity = source["path"].filter(sector="odd")["polarity"][:50].to_numpy()
    month = panel.filter(pl.col("asset").cast(int) % 2 == 1, date=pl.lit(factors["date"][49]).dt.month_end())
    assert month["news_leftover"].unique().item() == pytest.approx(
        (polarity - design @ np.linalg.lstsq(design, polarity)[0])[-1]
    )
    changed = source | {key: scrambled_after(source[key], month["date"][0]) for key in ("path", "macro")}
    past = pl.col("date") <= month["date"][0]
    assert panel_of(market().returns, changed, factors=factors).filter(past).equals(panel.filter(past))


@pytest.mark.parametrize(("noise", "dropped"), [(0.5, True), (3.0, False)])
def test_a_cut_drops_the_news_leftover_if_it_repeats_quality(noise, dropped):
    panel = panel_of(market().returns, news(), factors=market().factors)
    quality = panel.select(
        "date",
        "asset",
        quality=pl.Series(noise * np.random.default_rng(1).normal(size=panel.height)) - panel["news_leftover"],
    )
    found = findings(study_of(characteristics=[quality, news() | {"quality": "quality"}]))
    assert (found.coefficients.filter(column="news_leftover")["coefficient"] == 0).all() == dropped
    assert any("repeats the quality column" in warning for warning in found.warnings) == dropped
