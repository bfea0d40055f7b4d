import pytest
from hypothesis import HealthCheck, settings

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


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small run, so tests that never look at a figure leave them blank."""
    monkeypatch.setattr("outsample.report._canvas.inline", lambda chart: "")
