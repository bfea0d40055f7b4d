"""The sections of the study file that size a book and draw revenues."""

from typing import Annotated

from pydantic import AfterValidator, Field

from outsample.data import Location, Source
from outsample.model import Weighting


def _at_most_half(fraction: float) -> float:
    if fraction > 0.5:
        raise ValueError(
            f"{fraction:g} is more than half Kelly. The odds are estimates, and betting too much costs far more than "
            "too little. Give 0.5 or less."
        )
    return fraction


KellyFraction = Annotated[float, Field(gt=0), AfterValidator(_at_most_half)]


class Book(Weighting):
    """The books. The keys from `kelly_fraction` on are the Kelly book's."""

    kelly_fraction: KellyFraction = 0.5
    """The share of full Kelly. More than a half is refused."""
    shrinkage: float = Field(default=0.5, ge=0, le=1)
    """How far a probability is moved towards the win rate of its group."""
    min_group_trades: int = Field(default=100, ge=2)
    """Finished trades that a group needs before its odds count as known."""
    classifier_level: float = Field(default=0.05, gt=0, le=0.05)
    """The one-sided level at which the classifier must have beaten its cost-only twin."""
    names: int = Field(default=100, ge=1)
    """The most names held."""
    gross: float = Field(default=2.0, gt=0)
    """The most that longs and shorts add up to."""
    name_cap: float = Field(default=0.05, gt=0)
    """The largest weight of one name."""
    net: float = Field(default=0.2, ge=0)
    """The most by which longs and shorts may differ. A long-only book is held to 100% instead."""
    capital: float = Field(default=1e7, gt=0)
    """In dollars."""
    participation: float = Field(default=0.05, gt=0)
    """A position over this share of daily dollar volume is cut, to zero at twice the share."""
    cvar_tail: float = Field(default=0.05, gt=0, lt=1)
    """The share of worst months that CVaR averages."""
    equity_premium: float = 0.054
    """The hurdle is the risk-free rate plus beta times this. It is shown, and sizes nothing."""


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
