"""The table of signals: each characteristic taken alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from outsample._core.errors import counted, listing
from outsample.evaluation import HORIZONS, Evidence, Signals, Verdict, beside_luck, judge
from outsample.models import Model
from outsample.report.page import plotting
from outsample.report.page.blocks import Block, Chart, Section, Table, between, number
from outsample.report.page.plotting import LINES
from outsample.report.sections.periods import per, plural, return_format

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Figure = Mapping[str, Any]
_NOTHING: Figure = dict.fromkeys(("value", "premium", "low", "high", "t", "bar")) | {"beyond": False}
_MOST_IN_A_PAGE = 300


@dataclass(frozen=True)
class SignalFacts:
    """The stored figures, judged at today's bar."""

    signals: Signals
    factors: Sequence[str]
    model: Model
    flaws: Mapping[str, str]
    trials: int
    shown: int
    """How many signals all tables on this market have shown."""
    tries: Mapping[str, float]
    """For each signal, how many independent tries its bar allows for."""
    unit: str = "month"

    @property
    def long_ic(self) -> str:
        """The column of the IC over the longest horizon, such as `ic_12_months`."""
        return f"ic_{HORIZONS}_{self.unit.split()[-1]}s"

    """What one period of the schedule is called."""

    @property
    def count(self) -> int:
        return len(self.signals.names)

    def evidence(self, signal: str) -> Evidence:
        """In the direction in which it earned."""
        return self.signals.evidence[self._place[signal]].as_it_earned()

    @cached_property
    def _place(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.signals.names)}

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {
            name: judge(self.evidence(name), self.flaws, self.model, self.trials, self.tries[name], sides=2)
            for name in self.signals.names
        }

    @cached_property
    def figures(self) -> pl.DataFrame:
        # Only the first period decides. A range among several horizons, deciles or years holds for all of them.
        first_period = pl.col("figure").is_in(["book", "ic"]) & (pl.col("step") == 1)
        steps = pl.when(first_period).then(1).otherwise(pl.len().over("signal", "figure"))
        tries = pl.col("signal").replace_strict(self.tries, return_dtype=pl.Float64) * steps
        return beside_luck(self.signals.figures.with_columns(tries=tries), self.model.skill_level)

    @cached_property
    def _by_key(self) -> Mapping[Any, Figure]:
        single = self.figures.filter(~pl.col("figure").str.ends_with("by_year"))
        return single.rows_by_key(["signal", "figure", "step"], named=True, unique=True)

    def of(self, signal: str, figure: str, step: int = 0) -> Figure:
        return self._by_key.get((signal, figure, step), _NOTHING)

    def steps(self, signal: str, figure: str) -> pl.DataFrame:
        return self.figures.filter(signal=signal, figure=figure)

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each signal, the strongest first."""
        nearest = {row["signal"]: row for row in self.signals.nearest.reverse().iter_rows(named=True)}
        shown = {"ic": ("ic", 1), "rank_ic": ("rank_ic", 1), self.long_ic: ("ic", HORIZONS)}
        shown |= {
            "decile_spread": ("spread", 1),
            "break_even_bps": ("break_even_bps", 0),
            "ic_lost_without": ("loss", 0),
        }
        rows = []
        for name, verdict in self.verdicts.items():
            book = self.of(name, "book", 1)
            near = nearest.get(name, {})
            row = {"signal": name, "coverage": self.of(name, "coverage")["value"], "alpha": _alpha(book)}
            row |= {"alpha_t": book["t"], "bar": book["bar"], "beyond_luck": book["beyond"]}
            row |= {"verdict": verdict.verdict, "doubts": ", ".join(verdict.doubts)}
            textbook = self.of(name, "textbook_alpha")
            row |= {"textbook_alpha": textbook["value"], "textbook_alpha_t": textbook["t"]}
            row |= {"hedge_profit": self.of(name, "hedge_profit")["value"]}
            for key, place in shown.items():
                figure = self.of(name, *place)
                row |= {key: figure["value"], f"{key}_low": figure["low"], f"{key}_high": figure["high"]}
            row |= {
                f"loading_{factor}": self.of(name, "loading", at)["value"] for at, factor in enumerate(self.factors)
            }
            row |= {"turnover": self.of(name, "turnover")["value"]}
            rows.append(row | {"nearest": near.get("other"), "nearest_correlation": near.get("correlation")})
        table = pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})
        return table.sort(pl.col("alpha_t").abs(), descending=True, nulls_last=True, maintain_order=True)

    @property
    def dates(self) -> str:
        return f"{self.signals.first} to {self.signals.last}"

    @property
    def looked_at(self) -> str:
        return counted(self.shown, "signal") + (" shown on this market" if self.shown > self.count else "")

    @property
    def widened(self) -> str:
        return f"No-skill ranges hold for all {self.looked_at} at once, and are centred on what factors alone give."


def _alpha(book: Figure) -> float | None:
    return None if book["premium"] is None else book["value"] - book["premium"]


def _range(table: pl.DataFrame, key: str, spec: str) -> list[str]:
    return [between(low, high, spec) for low, high in table.select(f"{key}low", f"{key}high").iter_rows()]


def _table(name: str, title: str, frame: pl.DataFrame, columns: Mapping[str, tuple[str, str]], note: str) -> Table:
    """A key that ends in an underscore stands for the no-skill range of that figure."""
    cells = [
        _range(frame, key, spec) if key.endswith("_") else [number(value, spec) for value in frame[key]]
        for key, (_, spec) in columns.items()
    ]
    return Table(name, title, [heading for heading, _ in columns.values()], list(zip(*cells, strict=True)), note)


def signal_tables(facts: SignalFacts, table: pl.DataFrame) -> list[Table]:
    marks = {"skill": "yes", "in doubt": "in doubt", "no skill": "no"}
    table = table.with_columns(beyond_luck=pl.col("verdict").replace_strict(marks))
    worth = {
        "signal": ("Signal", ""),
        "beyond_luck": ("Beyond luck", ""),
        "alpha": ("Alpha", return_format(facts.unit)),
        "alpha_t": ("Its t", ".2f"),
        "coverage": ("Coverage", ".0%"),
        "ic": ("IC", ".3f"),
        "ic_": ("No skill", ".3f"),
        "decile_spread": ("Decile spread", return_format(facts.unit)),
        "decile_spread_": ("No skill", return_format(facts.unit)),
    }
    lasting = {
        "signal": ("Signal", ""),
        "rank_ic": ("Rank IC", ".3f"),
        "rank_ic_": ("No skill", ".3f"),
        facts.long_ic: (f"IC over {HORIZONS} {plural(facts.unit)}", ".3f"),
        f"{facts.long_ic}_": ("No skill", ".3f"),
        "turnover": ("Turnover", ".0%"),
        "break_even_bps": ("Break-even, bp", ".0f"),
        "break_even_bps_": ("No skill", ".0f"),
    }
    likeness = {"signal": ("Signal", "")}
    of_the_loss = ""
    if facts.model.is_elastic_net:
        likeness |= {"ic_lost_without": ("Model's IC lost without it", ".4f"), "ic_lost_without_": ("No skill", ".4f")}
        of_the_loss = "The loss is the elastic net's, refitted without the signal at each development cut. "
    likeness |= {
        "textbook_alpha": ("Textbook alpha", return_format(facts.unit)),
        "textbook_alpha_t": ("Its t", ".2f"),
        **{f"loading_{name}": (name, ".2f") for name in facts.factors},
    }
    likeness |= {"nearest": ("Nearest signal", ""), "nearest_correlation": ("Correlation", ".2f")}
    return [
        _table(
            "signals",
            f"Each signal alone, {facts.dates}",
            table,
            worth,
            f"Returns are hedged, for {per(facts.unit)} and before costs. Only the t of the alpha decides. "
            f"{facts.widened}",
        ),
        _table(
            "signals_lasting",
            "How long each lasts, and what it can pay",
            table,
            lasting,
            "Skewed returns can give a rank IC with no profit behind it. A negative break-even cost is that of trading "
            "the signal in reverse.",
        ),
        _table(
            "signals_likeness",
            "What each adds, and what it resembles",
            table,
            likeness,
            f"{of_the_loss}The textbook alpha and the loadings are from a regression of the signal's unhedged book on "
            "the factors.",
        ),
    ]


def signals_section(facts: SignalFacts) -> Section:
    table = facts.table
    beyond = table.filter(verdict="skill")["signal"]
    names = table["signal"].head(len(LINES) - 2).to_list()
    doubted = [f"{name} ({why})" for name, why in table.filter(verdict="in doubt").select("signal", "doubts").rows()]
    in_doubt = f" These pass the test but are in doubt: {listing(doubted, 4)}." if doubted else ""
    passed = f"these are beyond luck: {listing(beyond, 8)}" if len(beyond) else "none shows skill"

    def draw(axes: "Axes") -> None:
        for name, colour in zip(names, LINES, strict=False):
            steps = facts.steps(name, "ic")
            axes.plot(steps["step"], steps["value"], color=colour, label=plotting.short(name, 12))
        axes.set(xticks=[1, 3, 6, 9, 12], xlabel=f"{plural(facts.unit)} held")
        plotting.zero_line(axes)
        plotting.format_ticks(axes.yaxis, ".2f")

    rest = ""
    if table.height > _MOST_IN_A_PAGE:
        rest = f" The {_MOST_IN_A_PAGE} strongest are shown; signal_table.csv has all."
    blocks: list[Block] = [
        "Each characteristic is taken alone as the forecast, in an equal-weighted plain book that is formed anew each "
        f"{facts.unit}. That needs no training, so warm-up years count too. Of {counted(facts.count, 'signal')}, "
        f"{passed}.{in_doubt} "
        f"`outsample signal STUDY NAME` shows one in depth.{rest}",
        *signal_tables(facts, table.head(_MOST_IN_A_PAGE)),
        Chart(
            "decay",
            "Decay of the strongest signals",
            f"IC with residuals summed over the {plural(facts.unit)} held; {facts.dates}.",
            draw,
        ),
    ]
    return Section("The signals, one by one", blocks)
