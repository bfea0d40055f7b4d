"""The page of a market's trials and holdout."""

from collections.abc import Mapping, Sequence
from typing import Any

from outsample._core.dates import span_label
from outsample._core.errors import counted, listing
from outsample.record import Event
from outsample.report.page import plotting
from outsample.report.page.blocks import Section, Table, number
from outsample.report.page.page import Page

_LATEST = 20


def ledger_page(summary: Mapping[str, Any], done: Sequence[str]) -> Page:
    count = summary["trials"]
    luck = summary["luck"]
    holdout = summary["holdout"]
    declared = f" ({summary['declared']:,} declared from elsewhere)" if summary["declared"] else ""
    findings = [*done]
    if count > 1:
        findings.append(
            f"By luck alone, the best of {count:,} independent trials has an expected t of "
            f"{luck['expected_best_t']:.2f}, and there is "
            f"a {luck['some_significant']:.1%} chance that some |t| passes 1.96."
        )
    if holdout:
        findings.append(f"The holdout, {holdout['first']} to {holdout['last']}, is {holdout['state']}.")
    else:
        findings.append("No holdout is fixed yet. The first trial that has one fixes it.")
    events = [[_minute(event["created"]), event["what"]] for event in summary["events"][-_LATEST:]]
    families = [[name, number(times, ",")] for name, times in list(summary["families"].items())[:_LATEST]]
    tables = [
        _trials_table(summary["list"]),
        Table("families", "Families, by what was varied", ["Varied", "Trials"], families),
        Table("events", "Decisions", ["When (UTC)", "What"], events, labels=2),
    ]
    sections = [Section("The record", [table for table in tables if table.rows], brief=True)]
    sources = [
        f"{trial['tag']}: {trial['description']}" for trial in summary["list"][-_LATEST:] if trial["description"]
    ]
    if sources:
        sections.append(Section("Your code in each trial", [sources]))
    return Page("Ledger", f"{counted(count, 'trial')} on this market{declared}.", findings, sections=sections)


def _trials_table(trials: Sequence[Mapping[str, Any]]) -> Table:
    has_remarks = any(map(_what, trials[-_LATEST:]))
    header = ["Tag", "When (UTC)", "Command", "Changed from the one before"]
    if has_remarks:
        header.append("Is")
    rows = []
    last_settings: dict[str, Any] = {}
    for trial in trials:
        command = trial["command"]
        row = [
            f"{trial['tag']} (golden)" if trial["golden"] else trial["tag"],
            _minute(trial["created"]),
            command,
            _changes(trial["settings"], last_settings.get(command, {})),
        ]
        if has_remarks:
            row.append(_what(trial))
        first_score = next((f"{key} {number(value)}" for key, value in trial["scores"].items()), "")
        rows.append([*row, first_score])
        last_settings[command] = trial["settings"]
    title = "Trials" if len(trials) <= _LATEST else f"The latest {_LATEST} trials (--json has all)"
    return Table("trials", title, [*header, "Score"], rows[-_LATEST:], labels=len(header))


def _minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def _what(trial: Mapping[str, Any]) -> str:
    same = f"the same trial as {trial['same_as']}" if trial["same_as"] else ""
    return "; ".join(filter(None, [plotting.short(trial["description"].partition("\n")[0], 70), same]))


def markets_page(markets: Sequence[Mapping[str, Any]], done: Sequence[str]) -> Page:
    def holdout(dates: Mapping[str, Any] | None) -> str:
        return f"{dates['first']} to {dates['last']}, {dates['state'].partition(':')[0]}" if dates else "none"

    rows = [
        [
            plotting.short(listing(market["sources"], 2), 40) or "–",
            f"{market['first']} to {market['last']}",
            holdout(market["holdout"]),
            market["latest"] or "–",
            number(market["assets"], ","),
            number(market["trials"], ","),
        ]
        for market in markets
    ]
    table = Table(
        "markets", "Markets", ["Returns", "Months", "Holdout", "Latest tag", "Assets", "Trials"], rows, labels=4
    )
    headline = " ".join([*done, f"The ledger holds {counted(len(rows), 'market')}."])
    findings = ["`outsample ledger STUDY` lists the trials of one."] if rows else []
    return Page("Ledger", headline, findings, sections=[Section("Every market", [table], brief=True)] if rows else [])


def _changes(settings: Mapping[str, Any], earlier: Mapping[str, Any]) -> str:
    changed = {
        key: value
        for key, value in (dict.fromkeys(earlier, "default") | dict(settings)).items()
        if value != earlier.get(key)
    }
    plain_first = sorted(changed.items(), key=lambda item: isinstance(item[1], list))
    return plotting.short(", ".join(f"{key} = {value}" for key, value in plain_first), 48) or "no setting"


def transfers_in_words(merged: tuple[int, str] | None, exported_to: str | None) -> list[str]:
    """`merged` is the number of new trials, and the file that they came from."""
    sentences = []
    if merged:
        trials, source = merged
        sentences.append(f"Merged {counted(trials, 'new trial')} from {source}.")
    if exported_to is not None:
        sentences.append(f"Exported the ledger to {exported_to}.")
    return sentences


def event_in_words(event: Event) -> str:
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
    }[event.kind]
    return f"{words} (forced)" if event.forced else words
