"""The section of the study file for the revenue field."""

from pydantic import Field

from outsample.io import Location, Source


class Revenue(Source):
    """The revenue field. With a `path`, the report shows it for the last formation before the holdout."""

    path: Location | None = None
    """A table of firms with dated consensus, guidance and history."""
    draws: int = Field(default=10_000, ge=100, le=1_000_000)
    """For each firm and year."""
    years: int = Field(default=3, ge=1, le=30)
    """The length of the fan."""
    sigma: float = Field(default=0.14, gt=0, le=3)
    """The deviation of log growth, for a firm without enough clean history."""
    clean_years: int = Field(default=10, ge=3)
    """Years of unbroken, unrestated revenue from which a firm's own deviation is used."""
    tax: float = Field(default=0.21, ge=0, lt=1)
    """On profit only, for a firm that states no rate."""
    new_listing_band: float = Field(default=1.5, ge=1)
    """How many times wider the band of multiples is for a new listing."""
    seed: int = Field(default=0, ge=0)
    """With a firm's name, this fixes its draws."""
