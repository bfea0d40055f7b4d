"""The sections of the study file that describe the model and its cuts."""

import datetime as dt
import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from outsample._core.calendar import FIRST_YEAR, LAST_YEAR, parse_month
from outsample._core.settings import Section
from outsample.data import Location

Year = Annotated[int, Field(ge=FIRST_YEAR, lt=LAST_YEAR)]


class Model(Section):
    """Residuals, the elastic net and the tests around it."""

    penalty: float | Literal["keep-rate", "validation"] = 0.02
    """λ, for a target in percent a month; or a rule that picks it from earlier cuts."""
    l1_ratio: float = Field(default=0.85, gt=0, le=1)
    """α: the lasso's share of the penalty."""
    penalties: list[PositiveFloat] = Field(
        default=[0.008, 0.012, 0.02, 0.035, 0.06, 0.1, 0.2], min_length=1, max_length=50
    )
    """The penalties of the keep-rate table, among which the rules pick."""
    min_keep_rate: float = Field(default=2 / 3, ge=0, le=1)
    """The keep-rate that `penalty = "keep-rate"` asks for."""
    residuals: Literal["frozen", "in-window"] = "frozen"
    """`in-window` fits the textbook form, which is biased, to reproduce published work."""
    sector_neutral: bool = False
    """Demean every column and residual inside each month's sectors, from `sectors` under `[universe]`."""
    estimator: Any = None
    """Your own regressor in place of the elastic net: `"file.py:make_model"`, a function that returns a new one."""
    loadings: Literal["shrunk", "least-squares"] = "shrunk"
    """`shrunk` pulls each asset's loadings towards the cross-section's, by how noisy they are, and lets them drift."""
    pooled_months: int = Field(default=14, ge=2, le=600)
    """An asset with this many months or fewer gets the typical asset's loadings."""
    pairs: int = Field(default=50, ge=1, le=1000)
    """Pairs of complementary halves in each training window."""
    stable_share: float = Field(default=0.5, gt=0, le=1)
    """A column is stable if it is beyond luck, and live in this share of the half-fits."""
    sign_flips: int = Field(default=200, ge=1, le=2000)
    """Repeats of the walk-forward without skill."""
    near_identical: float = Field(default=0.98, gt=0, le=1)
    """Columns whose correlation passes this are reported as one finding."""
    tolerance: float = Field(default=1e-9, ge=1e-13, le=1e-3)
    """The largest optimality (KKT) residual of a finished fit."""
    max_iterations: int = Field(default=10_000, ge=1, le=10**6)
    """Sweeps after which a fit has failed."""
    skill_level: float = Field(default=0.025, gt=0, le=0.025)
    """The one-sided level of the skill test. It can be made stricter, never looser."""
    missing_delisting: float = Field(default=-0.55, ge=-1, lt=0)
    """Skill is in doubt if it goes when names that vanish with no delisting return earn this."""
    leak_t: float = Field(default=6.0, gt=0)
    """A t above this is taken for a leak, if the IC passes `leak_ic` too."""
    leak_ic: float = Field(default=0.15, gt=0)
    """See `leak_t`."""
    leak_sharpe: float | None = Field(default=None, gt=0)
    """If set, a Sharpe ratio above this stands in for that IC. With many names a high one is honest."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the halves and the sign flips."""

    @field_validator("penalty", mode="before")
    @classmethod
    def _number_or_rule(cls, penalty: Any) -> Any:
        number = isinstance(penalty, int | float) and not isinstance(penalty, bool)
        if not (0 < penalty < 1e6 if number else penalty in ("keep-rate", "validation")):
            raise ValueError(f'{penalty!r} is not a penalty. Give a number above 0, "keep-rate" or "validation".')
        return penalty

    @model_validator(mode="after")
    def _own_model(self) -> Self:
        named = isinstance(self.estimator, str) and ".py:" in self.estimator
        if not (self.estimator is None or named or callable(self.estimator) or hasattr(self.estimator, "fit")):
            raise ValueError(f'estimator = {self.estimator!r} names no model. Write "file.py:make_model".')
        if self.estimator is not None and self.residuals == "in-window":
            raise ValueError("in-window residuals are for the elastic net alone. Remove 'residuals' or 'estimator'.")
        return self


class Cuts(Section):
    """Which years train, which are quoted, and which are sealed."""

    first_test: Year | None = None
    """The first year to quote. Earlier cuts are warm-up."""
    warm_up: int = Field(default=2, ge=0)
    """How many cuts are warm-up when `first_test` is left out."""
    min_train_months: int = Field(default=36, ge=12)
    """Months of training rows that the first cut needs."""
    window: int | None = Field(default=None, ge=36, multiple_of=12)
    """Months in a rolling training window, in whole years. Left out, the window expands."""
    gap_years: list[Year] = []
    """Years that are run, shown and trained on later, but are in no quoted figure."""
    holdout: bool | tuple[str, str] = True
    """First and last month in which sealed outcomes are earned, or `false` for none."""
    holdout_months: int = Field(default=18, ge=1, le=1200)
    """Without dates, the holdout is this many of the last months that can be scored."""

    @field_validator("holdout", mode="before")
    @classmethod
    def _two_months(cls, given: Any) -> Any:
        if isinstance(given, bool):
            return given
        months = (
            [str(each)[:7] for each in given if isinstance(each, str | dt.date)]
            if isinstance(given, list | tuple)
            else []
        )
        valid = all(re.fullmatch(r"(18|19|20|21)\d\d-(0[1-9]|1[0-2])", month) for month in months)
        if len(months) != 2 or not valid or months[0] > months[1]:
            raise ValueError(f'{given!r} is not two months in order. Write ["2024-01", "2025-06"], or false.')
        return tuple(months)

    @property
    def sealed(self) -> int | tuple[int, int] | None:
        """The holdout's first and last month, or its length, or None."""
        if isinstance(self.holdout, bool):
            return self.holdout_months if self.holdout else None
        return parse_month(self.holdout[0]), parse_month(self.holdout[1])


class Weighting(Section):
    """The keys of `[book]` that shape the plain book, on which skill is tested, and the decile book."""

    weighting: Literal["equal", "value"] = "equal"
    """`value` scales the weights of the plain and decile books by market value."""
    long_only: bool = False
    """No book is short. Hedged returns are then net of the whole universe's, since being long is no skill."""
    hold_months: int = Field(default=1, ge=1, le=120)
    """In the plain and decile books, a name keeps the forecast it was traded on for this many months."""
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
    delay: float = Field(default=0.1, ge=0)
    """The cost of delay, in GARCH scales of one trading day."""
    garch_months: int = Field(default=60, ge=20)
    """Leftovers that an asset needs for a GARCH fit of its own."""


class Classifier(Section):
    """The boosters that turn a forecast into the chance of beating its cost. Fix these beforehand."""

    depth: int = Field(default=3, ge=1, le=8)
    """Of each tree."""
    subsample: float = Field(default=0.8, ge=0.2, le=1)
    """The share of cells that each tree sees."""
    trees: int = Field(default=30, ge=1, le=2000)
    """How many."""
    learning_rate: float = Field(default=0.12, gt=0, le=1)
    """The share of each tree that is kept."""
    min_leaf_rows: int = Field(default=400, ge=1)
    """Roughly the fewest rows in a leaf, and the rows' worth by which each leaf is shrunk."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the subsamples and the strip reader."""
    strip_reader: bool = False
    """Let a small convolution over the last leftovers veto trades."""
    strip_months: int = Field(default=12, ge=3, le=60)
    """How many leftovers it reads."""
    strip_veto: float = Field(default=0.1, gt=0, lt=0.5)
    """It vetoes a trade if the strip is in this share that most argued for the other side."""
