"""The sections of the study file that size a book and price its trades."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from outsample._core.settings import Section
from outsample.io import Location


def _at_most_half(fraction: float) -> float:
    if fraction > 0.5:
        raise ValueError(
            f"{fraction:g} is more than half Kelly. The odds are estimates, and betting too much costs far more than "
            "too little. Give 0.5 or less."
        )
    return fraction


KellyFraction = Annotated[float, Field(gt=0), AfterValidator(_at_most_half)]


class Weighting(Section):
    """The keys of `[book]` that shape the plain book, on which skill is tested, and the decile book."""

    weighting: Literal["equal", "value"] = "equal"
    """`value` scales the weights of any book but Kelly's by market value."""
    long_only: bool = False
    """No book is short. Hedged returns are then net of the whole universe's, since being long is no skill."""
    hold_months: int | None = Field(default=None, ge=1, le=120)
    """A name keeps the forecast it was traded on for this many months. Left out, for one period. Not for Kelly."""
    buffer: float = Field(default=0.0, ge=0, lt=1)
    """After that, it keeps it until its rank has moved by this share of the names, such as 0.1."""


class Costs(Section):
    """What trading costs, one way: half-spread, borrow and delay."""

    half_spread_bps: float | None = Field(default=None, ge=0, le=2000)
    """The half-spread of every name without a quote. Left out, it is assumed from dollar volume."""
    spread_at_a_million_bps: float = Field(default=20.0, gt=0)
    """The assumed half-spread at $1M traded a day. It falls with the cube root of dollar volume."""
    min_half_spread_bps: float = Field(default=1.0, ge=0)
    """The least that an assumed half-spread can be."""
    tick: float = Field(default=0.01, ge=0)
    """An assumed half-spread is also at least half of this, over the price as traded."""
    guess_bps: float = Field(default=10.0, ge=0)
    """Charged when there is no quote, stated half-spread or dollar volume. The Kelly book then stays out."""
    borrow: Location | None = None
    """A dated table with `hard_to_borrow` and a yearly `fee` (or `fee_bps`). Other names are free to borrow."""
    delay: float | None = Field(default=None, ge=0)
    """The cost of delay, in deviations of one trading day. Left out, 0.1 in the classifier's label and none for
    books."""
    garch_months: int = Field(default=60, ge=20)
    """Months of leftovers that an asset needs for a GARCH fit of its own."""


class Book(Weighting):
    """The books. The keys from `kelly_fraction` on are the Kelly book's. A limit that is set binds a backtest too."""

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
    """The share of worst periods that CVaR averages."""
    equity_premium: float = 0.054
    """The hurdle is the risk-free rate plus beta times this. It is shown, and sizes nothing."""

    @property
    def stated_limits(self) -> set[str]:
        """The keys that the study sets, of those that can limit any book."""
        stated = self.model_fields_set & {"names", "gross", "name_cap", "net", "capital", "participation"}
        return stated | {"long_only"} if self.long_only else stated


_Count = Annotated[int, Field(ge=1, le=100_000)]
_Share = Annotated[float, Field(gt=0, lt=1)]


class KellyPool(Section):
    """`kelly = { ... }` under `[strategy]`: scale exposure by Kelly on the latest closed holdings."""

    months: _Count | list[_Count] = 24
    """The pool holds this many months of closed holdings, paper ones too."""
    fraction: KellyFraction = 0.5
    """The share of full Kelly."""
    cap: float = Field(default=1.0, gt=0, le=4)
    """The most exposure."""


class KillSwitch(Section):
    """`kill_switch = { ... }` under `[strategy]`: go flat while paper equity is deep under its peak."""

    drawdown: _Share | list[_Share] = 0.2
    """The limit. Trading resumes at half of it."""
