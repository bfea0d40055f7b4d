"""`outsample ledger`: what has been tried on a market, and sharing that with a team."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from outsample._core.dates import month_label
from outsample._core.errors import InputError
from outsample.record import Event, HoldoutState, MarketRecord, Sample, luck, open_ledger
from outsample.report import event_in_words, ledger_page, markets_page, transfers_in_words
from outsample.workflows._folder import ResultFolder
from outsample.workflows._opening import identify
from outsample.workflows._result import Result, delivered, summary_of
from outsample.workflows._study import PathLike, Study

_MOST_DECLARED = 10**9
_MARKET_COLUMNS = pl.Schema(
    {
        "sources": pl.List(pl.String),
        "assets": pl.Int64(),
        "first": pl.String(),
        "last": pl.String(),
        "trials": pl.Int64(),
        "latest": pl.String(),
    }
)
_TRIAL_COLUMNS = pl.Schema(
    {
        "tag": pl.String(),
        "created": pl.String(),
        "command": pl.String(),
        "golden": pl.Boolean(),
        "same_as": pl.String(),
        "description": pl.String(),
    }
)


@dataclass(frozen=True, repr=False)
class LedgerResult(Result):
    """The result of `ledger`.

    It also has everything that `Result` has.

    Attributes
    ----------
    trials : int
        How many are counted, with those that were declared.
    declared : int or None
        How many of them were declared from elsewhere. It is None without a study.
    holdout : tuple of str or None
        The first and last month of the market's holdout, if one is fixed.
    holdout_spent : bool
        Whether that holdout can no longer be a clean test.
    table : DataFrame
        One row for each trial, the oldest first. Without a study, one for each market.

    Examples
    --------
    >>> import outsample
    >>> result = outsample.ledger()
    >>> result.trials, result.holdout
    (0, None)
    """

    table: pl.DataFrame = field(kw_only=True)

    _KEY_FIGURES = ("trials",)

    @property
    def declared(self) -> int | None:
        """How many of the market's trials were declared from elsewhere."""
        return self.summary.get("declared")

    @property
    def holdout(self) -> tuple[str, str] | None:
        """The first and last month of the market's holdout, if one is fixed."""
        holdout = self.summary.get("holdout")
        return (holdout["first"], holdout["last"]) if holdout else None

    @property
    def holdout_spent(self) -> bool:
        """Whether the market's holdout can no longer be a clean test."""
        return self.holdout is not None and self.summary["holdout"]["spent"]


def ledger(
    study: Study | PathLike | None = None,
    *,
    declare: int | None = None,
    note: str = "",
    export: PathLike | None = None,
    merge: PathLike | None = None,
    out: PathLike | None = None,
) -> LedgerResult:
    """Show the trials and the holdout of a study's market, or share the ledger with a team.

    Parameters
    ----------
    study : Study or path, optional
        Any study of the market. Left out, every market is listed.
    declare : int, optional
        Count this many trials that were made elsewhere, which raises the bar.
    note : str, optional
        What the declared trials were.
    export : path, optional
        Copy the whole ledger to this new file.
    merge : path, optional
        Add such a copy to this ledger.
    out : path, optional
        The folder for the report. Without it, nothing is written.

    Returns
    -------
    LedgerResult
        The ledger after any change.

    Examples
    --------
    >>> import outsample
    >>> market = outsample.synthetic.simulate_market(names=30, years=9)
    >>> study = outsample.Study(
    ...     returns=market.returns,
    ...     factors=market.factors,
    ...     characteristics=market.signals,
    ...     model={"pairs": 1, "sign_flips": 1},
    ... )
    >>> outsample.ledger(study, declare=5, note="tried in Stata").trials
    5
    """
    if study is None and declare is not None:
        raise InputError(
            "Trials are counted by market. Name a study of yours, as in: outsample ledger study.toml --declare 5"
        )
    if declare is not None and not 0 < declare <= _MOST_DECLARED:
        raise InputError(f"Cannot declare {declare:,} trials. Give a number from 1 to {_MOST_DECLARED:,}.")
    merged = None
    if merge is not None:
        with open_ledger(write=True) as book:
            merged = (book.merge(Path(merge)), str(merge))
    if study is not None:
        study = Study.of(study)
        _, sample, market = identify(study)
    if declare is not None:
        with open_ledger(write=True) as book:
            book.add_event(sample, Event("declare", details={"trials": declare, "note": note}))
            market = book.market(sample)
    if export is not None:
        with open_ledger() as book:
            book.export(Path(export))
    done = transfers_in_words(merged, None if export is None else str(export))
    if study is None:
        with open_ledger() as book:
            markets = [_in_brief(*entry) for entry in book.markets()]
        page = markets_page(markets, done)
        summary = summary_of(page, None, sum(entry["trials"] for entry in markets), markets=markets)
        table = pl.DataFrame(markets, _MARKET_COLUMNS)
    else:
        parts = _describe(market)
        page = ledger_page(parts | {"trials": market.count}, done)
        summary = summary_of(page, None, market.count) | parts
        table = pl.DataFrame(parts["list"], _TRIAL_COLUMNS)
    inputs = study.input_files() if isinstance(study, Study) else ()
    folder = None if out is None else ResultFolder.of(Path(out), page, summary, inputs=inputs)
    return delivered(LedgerResult(summary, page, folder, table=table), None, out)


def _in_brief(sample: Sample, market: MarketRecord) -> dict[str, Any]:
    return {
        "sources": list(dict.fromkeys(trial.source for trial in reversed(market.trials) if trial.source)),
        "assets": len(sample.names),
        "first": month_label(sample.span[0]),
        "last": month_label(sample.span[1]),
        "trials": market.count,
        "latest": market.trials[-1].tag if market.trials else None,
        "holdout": _holdout(market),
    }


def _holdout(market: MarketRecord) -> dict[str, Any] | None:
    state = HoldoutState(market)
    months = state.current
    if not months:
        return None
    why = state.why_spent(months, None)
    dates = {"first": month_label(months[0]), "last": month_label(months[1])}
    return dates | {"spent": why is not None, "state": f"spent: {why}" if why else "sealed"}


def _describe(market: MarketRecord) -> dict[str, Any]:
    golden = {pin.tag for pin in map(market.golden, {trial.identity.command for trial in market.trials}) if pin}
    return {
        "declared": market.declared,
        "families": dict(market.families().most_common()),
        "luck": asdict(luck(market.count)),
        "holdout": _holdout(market),
        "list": [
            {
                "tag": trial.tag,
                "created": trial.created,
                "command": trial.identity.command,
                "golden": trial.tag in golden,
                "same_as": trial.same_as,
                "description": trial.description,
                "scores": trial.scores,
                "settings": trial.identity.settings,
            }
            for trial in market.trials
        ],
        "events": [
            {
                "created": event.created,
                "kind": event.kind,
                "tag": event.tag,
                "forced": event.forced,
                "what": event_in_words(event),
            }
            for event in market.events
            if event.kind != "reading"  # Its reveal stands for it.
        ],
    }
