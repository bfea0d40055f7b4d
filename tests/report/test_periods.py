"""Pages of runs whose period is not a month."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from markupsafe import Markup

import outsample
from outsample.report.page.plotting import format_ticks
from outsample.synthetic import simulate_bars


def text_of(result):
    return " ".join(re.sub("<[^>]+>", " ", result.page.html()).split())


def test_a_weekly_run_counts_weeks_on_every_page(monkeypatch):
    monkeypatch.setattr("outsample.report.page.canvas.inline", lambda chart: Markup("<svg></svg>"))
    bars = simulate_bars(20, 9, frequency="week")
    monthly = outsample.Study(returns=bars.returns, characteristics=bars.signals, model={"pairs": 1, "sign_flips": 1})
    weekly = monthly.replace(schedule={"every": "week"})
    outsample.run(monthly)
    result = outsample.run(weekly)
    weeks = result.forecasts.filter(role="development")["date"].n_unique()
    assert f"Weeks {weeks} " in text_of(result)
    assert "A period is a month a week" in text_of(outsample.compare(weekly))
    outsample.reveal(weekly)
    assert re.search(r"Weeks 7[89] .*alpha, a week", text_of(outsample.reveal(tag=result.tag)))


@pytest.mark.parametrize(("step", "label"), [(0.00002, "0.002%"), (0.01, "1.00%")])
def test_small_ticks_get_the_decimals_that_tell_them_apart(step, label):
    formatters = []
    axis = SimpleNamespace(
        set_major_locator=lambda _: None,
        set_major_formatter=formatters.append,
        get_majorticklocs=lambda: step * np.arange(3),
    )
    format_ticks(axis, ".2%")
    assert formatters[0](step, 1) == label
