"""The revenue field: a lognormal spread of revenues around a centre, and the returns it implies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import xxhash
from pydantic import Field, model_validator

from outsample._core.arrays import Floats, kernel
from outsample._core.errors import InputError
from outsample._core.settings import Section, validated
from outsample._core.threads import in_threads
from outsample.revenue_field._settings import Revenue

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_VALUATION = ("margin", "multiple_low", "multiple_high", "market_value")
_FIRMS_PER_TASK = 32


class Firm(Section):
    """What is known of one firm. Amounts are in any one unit."""

    name: str = "the firm"
    centre: float = Field(gt=0)
    source: str = "consensus"
    sigma: float | None = Field(default=None, gt=0, le=3)
    garch_ratio: float = Field(default=1.0, gt=0)
    """The GARCH scale over its long-run level."""
    new_listing: bool = False
    margin: float | None = Field(default=None, gt=0, le=1)
    fixed_cost: float = Field(default=0.0, ge=0)
    tax: float | None = Field(default=None, ge=0, lt=1)
    multiple_low: float | None = Field(default=None, gt=0)
    multiple_high: float | None = Field(default=None, gt=0)
    market_value: float | None = Field(default=None, gt=0)

    @classmethod
    def of(cls, known: Mapping[str, Any]) -> "Firm":
        try:
            return validated(cls, {key: value for key, value in known.items() if value is not None})
        except InputError as error:
            problem = str(error).replace("'centre'", f"'{known.get('source', 'consensus')}'")
            raise InputError(f"For {known.get('name') or 'the firm'}, {problem}") from None

    @model_validator(mode="after")
    def _whole_valuation(self) -> Self:
        lacking = [key for key in _VALUATION if getattr(self, key) is None]
        if 0 < len(lacking) < len(_VALUATION):
            raise ValueError(f"a return also needs {', '.join(lacking)}. Give all of {', '.join(_VALUATION)}, or none.")
        if (self.multiple_low or 0) > (self.multiple_high or 0):
            raise ValueError("the band of multiples runs backwards. Give the low end first.")
        return self


class _Valuation(NamedTuple):
    """What turns a revenue into a return."""

    margin: float
    fixed_cost: float
    tax: float
    multiple_low: float
    multiple_high: float
    market_value: float


@dataclass(frozen=True)
class RevenueField:
    """One firm's spread of revenues and returns."""

    firm: Firm
    settings: Revenue
    fan: Floats
    """Years × the 10th, 25th, 50th, 75th and 90th percentile of revenue."""
    returns: Floats
    """The same percentiles of the return that the first year implies; NaN without a valuation."""

    @property
    def sigma(self) -> float:
        return _sigma(self.firm, self.settings)

    def draws(self) -> tuple[Floats, Floats]:
        """The revenues (years × draws) and the returns, again from their seed."""
        return _draw(self.firm, self.settings)

    @property
    def delta_width(self) -> float:
        """The width of the 10/90 band of returns by the delta method, as a check on the draws."""
        if self.firm.margin is None:
            return math.nan
        margin, fixed_cost, tax, low, high, market_value = _valuation(self.firm, self.settings)
        profit = self.firm.centre * margin - fixed_cost
        if profit <= 0:
            return math.nan
        by_revenue = self.firm.centre * self.sigma * margin * (low + high) / 2
        deviation = (1 - tax) * math.hypot(by_revenue, profit * (high - low) / math.sqrt(12)) / market_value
        return 2 * NormalDist().inv_cdf(0.9) * deviation


def revenue_fields(firms: Sequence[Firm], settings: Revenue) -> list[RevenueField]:
    positions = np.round(np.array(QUANTILES) * (settings.draws - 1)).astype(int)

    def field(firm: Firm) -> RevenueField:
        revenues, returns = _draw(firm, settings)
        revenues.sort()
        returns.sort()
        return RevenueField(firm, settings, revenues[:, positions], returns[positions])

    tasks = (firms[first : first + _FIRMS_PER_TASK] for first in range(0, len(firms), _FIRMS_PER_TASK))
    return list(chain.from_iterable(in_threads(lambda task: list(map(field, task)), tasks)))


def field_table(fields: Sequence[RevenueField]) -> pl.DataFrame:
    """A row for each firm: the first year's median and 10/90 band, and the whole `fan`."""
    fans = np.stack([field.fan for field in fields])
    returns = np.stack([field.returns for field in fields])
    described = [
        (field.firm.name, field.firm.source, field.firm.centre, field.sigma, field.delta_width) for field in fields
    ]
    bands = {
        f"{name}_{100 * QUANTILES[at]:.0f}": values[:, at]
        for name, values in (("revenue", fans[:, 0]), ("return", returns))
        for at in (0, 2, 4)
    }
    table = pl.DataFrame(described, ["asset", "source", "centre", "sigma", "delta_width"], orient="row")
    return table.with_columns(**bands, fan=pl.Series(fans))


def _sigma(firm: Firm, settings: Revenue) -> float:
    """The deviation of log growth. A GARCH scale above its long-run level widens it, and one below changes nothing."""
    firm_sigma = None if firm.new_listing else firm.sigma
    return (firm_sigma or settings.sigma) * max(1.0, firm.garch_ratio)


def _valuation(firm: Firm, settings: Revenue) -> _Valuation:
    assert firm.margin and firm.multiple_low and firm.multiple_high and firm.market_value  # noqa: PT018
    middle = (firm.multiple_high + firm.multiple_low) / 2
    half_width = (firm.multiple_high - firm.multiple_low) / 2
    if firm.new_listing:
        half_width = min(middle, half_width * settings.new_listing_band)
    return _Valuation(
        margin=firm.margin,
        fixed_cost=firm.fixed_cost,
        tax=settings.tax if firm.tax is None else firm.tax,
        multiple_low=middle - half_width,
        multiple_high=middle + half_width,
        market_value=firm.market_value,
    )


def _draw(firm: Firm, settings: Revenue) -> tuple[Floats, Floats]:
    """log R = log(centre) − σ²/2 + σZ, compounded over the years. No shock is shared between firms."""
    random = np.random.default_rng([settings.seed, xxhash.xxh3_64_intdigest(firm.name.encode())])
    sigma = _sigma(firm, settings)
    chance = random.random(settings.draws)
    revenues = random.standard_normal((settings.years, settings.draws))
    _compound(revenues, math.log(firm.centre), sigma)
    np.exp(revenues, out=revenues)
    if firm.margin is None:
        return revenues, np.full(settings.draws, np.nan)
    _to_returns(revenues[0], chance, *map(float, _valuation(firm, settings)))
    return revenues, chance


@kernel
def _compound(shocks: Floats, start: float, sigma: float) -> None:
    """Turn standard normal shocks into log revenues, in place."""
    for year in range(len(shocks)):
        for draw in range(shocks.shape[1]):
            previous = shocks[year - 1, draw] if year else start
            shocks[year, draw] = previous + sigma * (shocks[year, draw] - sigma / 2)


@kernel
def _to_returns(
    revenues: Floats,
    chance: Floats,
    margin: float,
    fixed_cost: float,
    tax: float,
    low: float,
    high: float,
    market_value: float,
) -> None:
    """Turn the uniform draws in `chance` into returns. A loss is not taxed, and no share is worth less than zero."""
    for draw in range(len(revenues)):
        earnings = max(revenues[draw] * margin - fixed_cost, 0.0) * (1 - tax)
        chance[draw] = earnings * (low + (high - low) * chance[draw]) / market_value - 1
