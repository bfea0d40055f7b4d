"""`outsample ledger`: what has been tried on a market, and sharing that with a team."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from outsample._core.dates import month_label, span_label
from outsample._core.errors import InputError, counted
from outsample.record import Event, HoldoutState, MarketRecord, Sample, luck, open_ledger
from outsample.report import ledger_page, markets_page
from outsample.workflows._opening import identify
from outsample.workflows._result import Result, summary_of, write
from outsample.workflows._study import PathLike, Study

_MOST_DECLARED = 10**9


def ledger(
    study: Study | PathLike | None = None,
    *,
    declare: int | None = None,
    note: str = "",
    export: PathLike | None = None,
    merge: PathLike | None = None,
    out: PathLike | None = None,
) -> Result:
    """The trials and the holdout of a study's market; with no study, a line for every market.

    `declare` adds trials that were made elsewhere. `export` copies the whole ledger to a new
    file, and `merge` adds such a copy to this one; neither needs a study.
    """
    if study is None and declare is not None:
        raise InputError(
            "Trials are counted by market. Name a study of yours, as in: outsample ledger study.toml --declare 5"
        )
    if declare is not None and not 0 < declare <= _MOST_DECLARED:
        raise InputError(f"Cannot declare {declare:,} trials. Give a number from 1 to {_MOST_DECLARED:,}.")
    done = []
    if merge is not None:
        with open_ledger(write=True) as book:
            done.append(f"Merged {counted(book.merge(Path(merge)), 'new trial')} from {merge}.")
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
        done.append(f"Exported the ledger to {export}.")
    if study is None:
        with open_ledger() as book:
            markets = [_in_brief(*each) for each in book.markets()]
        page = markets_page(markets, done)
        summary = summary_of(page, None, sum(each["trials"] for each in markets), markets=markets)
    else:
        parts = _describe(market)
        page = ledger_page(parts | {"trials": market.count}, done)
        summary = summary_of(page, None, market.count) | parts
    if out is not None:
        write(Path(out), page, summary, {}, study.input_files() if isinstance(study, Study) else ())
    return Result(summary, page, None if out is None else Path(out))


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
    if not (months := state.current):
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
                "what": _in_words(event),
            }
            for event in market.events
            if event.kind != "reading"  # Its reveal stands for it.
        ],
    }


def _in_words(event: Event) -> str:
    months = span_label(*event.months) if event.months else ""
    declared = counted(event.details.get("trials", 0), "trial")
    words = {
        "seal": f"sealed {months}",
        "develop": f"developed on {months}",
        "reveal": f"revealed {months} for {event.tag}",
        "declare": f"declared {declared} {event.details.get('note', '')}".rstrip(),
        "pin": f"pinned {event.tag} as golden",
        "memo": f"pinned the memo {str(event.tag)[:12]}",
        "forecast": f"forecast with {event.tag}",
    }
    return words[event.kind] + " (forced)" * event.forced
