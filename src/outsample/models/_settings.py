"""The sections of the study file that describe the forecaster and the classifier."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from outsample._core.settings import Section
from outsample.risk import LoadingMethod


class Model(Section):
    """Residuals, the forecaster and the tests around it."""

    kind: Any = "elastic-net"
    """The forecaster: `elastic-net`, or in Python any `outsample.Forecaster`."""
    penalty: float | Literal["keep-rate", "validation"] = 0.02
    """λ, for a target in percent a month on any schedule; or a rule that picks it from earlier cuts."""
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
    """Demean every column and residual inside each formation's sectors, from `sectors` under `[universe]`."""
    estimator: Any = None
    """Your own regressor in place of the elastic net: `"file.py:make_model"`, a function that returns a new one."""
    loadings: Literal["shrunk", "least-squares"] = "shrunk"
    """`shrunk` pulls each asset's loadings towards the cross-section's, by how noisy they are, and lets them drift."""
    pooled_months: int = Field(default=14, ge=2, le=600)
    """An asset with this many months or fewer gets the typical asset's loadings. If they are shrunk, so does one with
    no more than eight periods beyond the number of factors."""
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
    """Seeds the halves, the sign flips and your own estimator."""

    @field_validator("penalty", mode="before")
    @classmethod
    def _number_or_rule(cls, penalty: Any) -> Any:
        is_number = isinstance(penalty, int | float) and not isinstance(penalty, bool)
        valid = 0 < penalty < 1e6 if is_number else penalty in ("keep-rate", "validation")
        if not valid:
            raise ValueError(f'{penalty!r} is not a penalty. Give a number above 0, "keep-rate" or "validation".')
        return penalty

    @model_validator(mode="after")
    def _names_one_model(self) -> Self:
        names_a_file = isinstance(self.estimator, str) and ".py:" in self.estimator
        if not (self.estimator is None or names_a_file or callable(self.estimator) or hasattr(self.estimator, "fit")):
            raise ValueError(f'estimator = {self.estimator!r} names no model. Write "file.py:make_model".')
        if not (isinstance(self.kind, str) or hasattr(self.kind, "forecast")):
            raise ValueError(f"kind = {self.kind!r} has no method forecast(data). A regressor goes under 'estimator'.")
        if self.estimator is not None and self.kind != "elastic-net":
            raise ValueError("'kind' and 'estimator' both name a model. Remove one.")
        if not self.is_elastic_net and self.residuals == "in-window":
            raise ValueError("in-window residuals are for the elastic net alone. Remove 'residuals' or 'estimator'.")
        return self

    @property
    def is_elastic_net(self) -> bool:
        return self.kind == "elastic-net" and self.estimator is None

    @property
    def is_users_code(self) -> bool:
        return self.estimator is not None or not isinstance(self.kind, str)

    @property
    def loading_method(self) -> LoadingMethod:
        return LoadingMethod(shrunk=self.loadings == "shrunk", pooled_months=self.pooled_months)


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
    """How many months of leftovers it reads."""
    strip_veto: float = Field(default=0.1, gt=0, lt=0.5)
    """It vetoes a trade if the strip is in this share that most argued for the other side."""
