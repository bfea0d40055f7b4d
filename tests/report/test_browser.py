"""Every kind of report, in Chromium at desktop and phone width."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import daily_market, study_of, write
from sklearn.linear_model import Ridge

import outsample

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
WIDTHS = {"desktop": 1280, "phone": 390}


def every_report():
    """Writes them under the current folder, and returns their files by name."""
    outsample.demo("demo")
    study, prices = outsample.Study.load("demo").replace(model={"pairs": 4, "sign_flips": 20}), daily_market()
    strategy = study.replace(strategy={"lookback": [126, 252], "nulls": 20, "same_close": True})
    outsample.backtest(strategy)
    x = np.random.default_rng(0).normal(size=(3000, 5))
    firm = {"consensus": 1200, "margin": 0.4, "multiple": (12, 18), "market_value": 5000}
    results = {
        "check": outsample.check(study),
        "run": outsample.run(study),
        "signal": outsample.signal(study, "value"),
        "explain": outsample.explain(study),
        "explain-month": outsample.explain(study, "worst"),
        "forecast": outsample.forecast(study, holdings=write("held.csv", "asset,weight\n10008,0.02\n")),
        "long-only": outsample.run(study.replace(book={"long_only": True})),
        "compare": outsample.compare(study),
        "reveal": outsample.reveal(study),
        "reveal-strategy": outsample.reveal(strategy, force=True),
        "markets": outsample.ledger(),
        "bench": outsample.bench("leak", markets=1, names=50, years=12),
        "placebo": outsample.placebo(study_of(), runs=2),
        "ledger": outsample.ledger(study),
        "score": outsample.score(prices.pct_change().iloc[1:]),
        "revenue": outsample.revenue(**firm),
        "revenue-table": outsample.revenue("demo/simulated/firms.csv"),
        "lesson": outsample.learn("noise-r2"),
        "evaluate": outsample.evaluate(
            Ridge(), x[:, 1:], x[:, 0], outsample.WalkForward(4, horizon=1), groups=np.arange(3000) // 10
        ),
        "tear-sheet": outsample.tear_sheet(prices.pct_change(20), prices),
    }
    results["stored-reading"] = outsample.reveal(tag=results["run"].tag)
    for name, result in results.items():
        result.save(f"{name}.html")
    files = {name: f"{name}.html" for name in results} | {"demo": "demo/report.html"}
    files |= {name: f"demo/{name}/report.html" for name in ("backtest", "experiment")}
    return {name: Path(file).absolute() for name, file in files.items()}


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
@pytest.mark.slow
def test_each_loads_with_no_error_no_request_and_nothing_off_the_page():
    from playwright.sync_api import sync_playwright

    reports = every_report()
    with sync_playwright() as playwright:
        page, problems, asked = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: asked.append(request.url))
        for name, file in reports.items():
            asked.clear()
            page.goto(file.as_uri())
            assert (problems, asked) == ([], [file.as_uri()]), name
            assert page.locator("h1").inner_text(), name
            assert not {"nan", "None", "inf"} & {word.strip("%.,()") for word in page.inner_text("body").split()}, name
            for width in WIDTHS.values():
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width, (name, width)
