import io
from html.parser import HTMLParser

import polars as pl
from helpers import market, study_of

import outsample

HOSTILE = {"value": "<script>", "revisions": "$x_1$", "issuance": r"$\bad{$", "noise_slow": '_"a" & 漢'}


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.figure_text, self.text = [], [], [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        (self.figure_text if self.lasttag == "text" else self.text).append(data.strip())


def test_the_page_is_self_contained_and_names_stay_text():
    result = outsample.run(study_of(characteristics=market().signals.rename(HOSTILE)), "out")
    page = Parsed((result.folder / "report.html").read_text("utf-8"))
    assert "script" not in page.tags
    assert all(value.startswith(("#", "data:")) for name, value in page.attributes if name.endswith(("href", "src")))
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    assert set(HOSTILE.values()) <= set(page.figure_text) & set(page.text)
    assert page.tags.count("svg") == len(result.figures()) >= 11
    assert not {"10001", "10002"} & {*page.text, *page.figure_text}
    assert set(result.summary["warnings"]) <= set(page.text)
    result.figures()["ic"].savefig(saved := io.BytesIO(), format="pdf")
    assert saved.getvalue().startswith(b"%PDF")


def test_survival_comes_before_the_finding():
    lasted = market().returns.filter(pl.col("date").max().over("asset") == pl.col("date").max())
    page = outsample.run(study_of(returns=lasted)).page.html()
    assert page.index("biased by survival") < page.index("<h1>")


def test_a_model_with_nothing_live_reports_no_number_for_its_test():
    result = outsample.run(study_of(model={"penalty": 50}))
    assert (result.summary["development"]["alpha_t"], result.skill_detected) == (None, False)
    assert "the skill test is undefined" in str(result)
    assert "nan" not in {word.strip("%") for text in Parsed(result.page.html()).text for word in text.split()}
