"""The section of the study file that says which assets count."""

import datetime as dt
from typing import Literal

from pydantic import Field

from outsample._core.settings import Section
from outsample.io import Location, Source


class Break(Section):
    """A rise in price that is real."""

    asset: str
    date: dt.date


class Universe(Source):
    """Which assets have a row at each formation, and which rows are kept."""

    membership: Location | None = None
    """A table of `asset, start, end`. An empty end means still a member."""
    sectors: Location | None = None
    """A table of `asset` and `sector`, dated by `date` or by `start, end`. With one date only, it is today's view."""
    largest: float | None = Field(default=None, gt=0)
    """Keep only each formation's largest names: a count such as 500, or a share such as 0.2."""
    share_codes: list[int] = [10, 11]
    """CRSP share codes to keep. In CIZ files their equivalent counts as 11. `[]` keeps all."""
    min_price: float = Field(default=5.0, ge=0)
    """The lowest price as traded. Skipped if the file has adjusted prices only."""
    min_coverage: float = Field(default=0.95, ge=0, le=1)
    """Skill is in doubt if a smaller share of the members have prices."""
    complete: bool = False
    """Your statement that no dead name is missing, for a market that few names leave. The report quotes it."""
    daily_break: float = Field(default=5.0, gt=1)
    """A daily price that is more than this many times the one before is a break."""
    monthly_break: float = Field(default=10.0, gt=1)
    """The same, between weekly or monthly prices."""
    break_months: int = Field(default=12, ge=0, le=1200)
    """How many months a break keeps an asset out of the universe."""
    keep_breaks: list[Break] = []
    """Breaks to overrule, as `[{ asset = "ABC", date = 2009-03-10 }]`."""
    winsorize: float = Field(default=0.01, ge=0, lt=0.5)
    """The share of each tail clipped inside each formation, for fitting only."""
    missing: Literal["delete", "median"] = "delete"
    """Delete a row that lacks a value, or fill it with that formation's median."""
