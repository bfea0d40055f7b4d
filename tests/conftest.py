import os

import pytest
from hypothesis import HealthCheck, settings
from markupsafe import Markup

# Tests run side by side, and idle BLAS threads would spin on the other's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has an empty ledger and cache, and works in an empty folder."""
    monkeypatch.setenv("OUTSAMPLE_HOME", str(tmp_path / "home"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def blank_figures(request, monkeypatch):
    """Drawing takes most of a small run. The tests of reports draw every kind of page."""
    if request.path.parent.name != "report":
        monkeypatch.setattr("outsample.report.page.canvas.inline", lambda chart: Markup("<svg></svg>"))
