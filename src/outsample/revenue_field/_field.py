"""The revenue field: a lognormal spread of revenues around a centre, and the returns it implies."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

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
_FIRMS_A_TASK = 32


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


@dataclass(frozen=True)
class RevenueField:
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
    places = np.round(np.array(QUANTILES) * (settings.draws - 1)).astype(int)

    def field(firm: Firm) -> RevenueField:
        revenues, returns = _draw(firm, settings)
        revenues.sort()
        returns.sort()
        return RevenueField(firm, settings, revenues[:, places], returns[places])

    tasks = (firms[first : first + _FIRMS_A_TASK] for first in range(0, len(firms), _FIRMS_A_TASK))
    return [each for some in in_threads(lambda task: list(map(field, task)), tasks) for each in some]


def field_table(fields: Sequence[RevenueField]) -> pl.DataFrame:
    """A row for each firm: the first year's median and 10/90 band, and the whole `fan`."""
    fans, returns = np.stack([each.fan for each in fields]), np.stack([each.returns for each in fields])
    described = [(each.firm.name, each.firm.source, each.firm.centre, each.sigma, each.delta_width) for each in fields]
    bands = {
        f"{name}_{100 * QUANTILES[at]:.0f}": values[:, at]
        for name, values in (("revenue", fans[:, 0]), ("return", returns))
        for at in (0, 2, 4)
    }
    table = pl.DataFrame(described, ["asset", "source", "centre", "sigma", "delta_width"], orient="row")
    return table.with_columns(**bands, fan=pl.Series(fans))


def _sigma(firm: Firm, settings: Revenue) -> float:
    """A GARCH scale above its long-run level widens it in proportion. None narrows it."""
    own = None if firm.new_listing else firm.sigma
    return (own or settings.sigma) * max(1.0, firm.garch_ratio)


def _valuation(firm: Firm, settings: Revenue) -> tuple[float, ...]:
    assert firm.margin and firm.multiple_low and firm.multiple_high and firm.market_value  # noqa: PT018
    middle, reach = (firm.multiple_high + firm.multiple_low) / 2, (firm.multiple_high - firm.multiple_low) / 2
    reach = min(middle, reach * (settings.new_listing_band if firm.new_listing else 1))
    return (
        firm.margin,
        firm.fixed_cost,
        settings.tax if firm.tax is None else firm.tax,
        middle - reach,
        middle + reach,
        firm.market_value,
    )


def _draw(firm: Firm, settings: Revenue) -> tuple[Floats, Floats]:
    """log R = log(centre) − σ²/2 + σZ, compounded over the years. No shock is shared between firms."""
    random, sigma = (
        np.random.default_rng([settings.seed, xxhash.xxh3_64_intdigest(firm.name.encode())]),
        _sigma(firm, settings),
    )
    chance, revenues = random.random(settings.draws), random.standard_normal((settings.years, settings.draws))
    _compound(revenues, math.log(firm.centre), sigma)
    np.exp(revenues, out=revenues)
    if firm.margin is None:
        return revenues, np.full(settings.draws, np.nan)
    _to_returns(revenues[0], chance, *map(float, _valuation(firm, settings)))
    return revenues, chance


@kernel
def _compound(shocks: Floats, start: float, sigma: float) -> None:
    for year in range(len(shocks)):
        for draw in range(shocks.shape[1]):
            shocks[year, draw] = (shocks[year - 1, draw] if year else start) + sigma * (shocks[year, draw] - sigma / 2)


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
    """In place of `chance`. A loss is not taxed, and shares are never worth less than nothing."""
    for draw in range(len(revenues)):
        earnings = max(revenues[draw] * margin - fixed_cost, 0.0) * (1 - tax)
        chance[draw] = earnings * (low + (high - low) * chance[draw]) / market_value - 1


def firms_as_of(
    rows: pl.DataFrame, day: dt.date | None, settings: Revenue, garch_ratios: Mapping[str, float] = {}
) -> list[Firm]:
    """Each firm as its rows dated before `day` describe it. One with no centre by then is left out."""
    known = rows.filter(pl.col("date") < day) if day else rows
    firms = []
    for (name,), own in known.sort("asset", "date", maintain_order=True).group_by("asset", maintain_order=True):
        events = own.rows(named=True)
        latest = {key: value for event in events for key, value in event.items() if value is not None}
        # Guidance counts only if it came after the consensus.
        centres = [
            (event["date"], key == "consensus", at, key)
            for at, event in enumerate(events)
            for key in ("consensus", "guidance")
            if event.get(key) is not None
        ]
        if not centres:
            continue
        source = max(centres)[-1]
        described = {key: latest.get(key) for key in ("margin", "fixed_cost", "tax", *_VALUATION, "new_listing")}
        ratio = latest.get("garch_ratio", garch_ratios.get(str(name)))
        firms.append(
            Firm.of(
                described
                | {
                    "name": name,
                    "centre": latest[source],
                    "source": source,
                    "sigma": _own_sigma(events, settings),
                    "garch_ratio": ratio,
                }
            )
        )
    return firms


def _own_sigma(events: list[dict[str, Any]], settings: Revenue) -> float | None:
    """From the latest unbroken run of years, each as it was first reported."""
    years: dict[dt.date, dict[str, Any]] = {}
    for event in events:
        if event.get("revenue") is not None:
            years.setdefault(event.get("period_end") or event["date"], event)
    run: list[float] = []
    previous = dt.date.min
    for end, event in sorted(years.items()):
        if event["revenue"] < 0:
            raise InputError(f"For {event['asset']}, the revenue of {end} is negative. Correct it.")
        if event.get("segment_break") or not 300 < (end - previous).days < 430:
            run = []
        run = [] if event.get("restated") or event["revenue"] == 0 else [*run, math.log(event["revenue"])]
        previous = end
    deviation = float(np.diff(run).std(ddof=1)) if len(run) >= settings.clean_years else 0.0
    return deviation if deviation > 1e-9 else None
