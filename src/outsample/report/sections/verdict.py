"""A verdict in words: the headline, each doubt with the data that would settle it, and the table of checks."""

import math
from collections.abc import Collection, Sequence

from outsample import stats
from outsample._core.dates import Span, span_label
from outsample._core.errors import listing
from outsample.evaluation import MARGIN, Evidence, Verdict, goes, is_below
from outsample.models import Model
from outsample.report.page.blocks import Table, number
from outsample.report.sections.periods import plural, return_format

_SETTLED_BY = {
    "leak": "proof that every input was known on its date",
    "survivors": "the returns of the names that died",
    "unadjusted prices": "prices adjusted for splits",
    "missing delistings": "delisting returns",
    "own close": "a fill later than the signal's close",
    "few outcomes": "a check of the ten largest outcomes",
    "other factors": "hedging those factors too",
}
_CHECKS = {
    "missing delistings": "Names that vanish take a loss",
    "own close": "Without the noise in the signal's own close",
    "few outcomes": "Without the ten largest outcomes",
    "other factors": "With the files' other factors as controls",
}
_SEEN_IN_THE_DATA = {
    "survivors": "Signs that dead names are missing",
    "unadjusted prices": "Signs of splits in the prices",
    "leak": "A result too good to be true",
}


def headline_of(verdict: Verdict, subject: str, claim: str, period: str, unit: str = "month") -> str:
    """`subject` starts a sentence on a result that is no skill; `claim` is the sentence for one that is.

    `period` says what the alpha is for, as in "a year", and `unit` what the test counts.
    """
    if verdict.verdict == "no skill":
        if math.isnan(verdict.p_value):
            return f"{subject} cannot be tested: the book held nothing, or the {plural(unit)} are too few."
        return (
            f"{subject} is not significant (p = {_p(verdict.p_value)}). The test could have found "
            f"{number(verdict.detectable_alpha, return_format(period))} {period}."
        )
    faded = " It is absent from the second half of the sample." if verdict.absent_from_second_half else ""
    if verdict.doubts:
        return f"{subject} is in doubt: {_doubts(verdict)}{faded}"
    return f"{claim}.{faded}"


def _doubts(verdict: Verdict) -> str:
    needed = [_SETTLED_BY[name] for name in verdict.doubts]
    both = " and ".join(filter(None, [", ".join(needed[:-1]), needed[-1]]))
    too_good = " It is too good to be true." if "leak" in verdict.doubts else ""
    return f"{', '.join(verdict.doubts)}.{too_good} Settling that takes {both}."


def _p(value: float) -> str:
    return f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def holdout_headline(
    development: Verdict, holdout: Verdict, change: stats.Estimate, dates: str, spent: str | None
) -> str:
    subject = f"The {'spent ' if spent else ''}holdout, {dates},"
    if math.isnan(change.t):
        text = f"{subject} cannot be set against development."
    else:
        text = f"{subject} is {'below' if is_below(change) else 'consistent with'} development"
        text += ", which had not shown skill." if development.verdict == "no skill" else "."
    doubted = holdout if holdout.doubts else development
    return f"{text} The result is in doubt: {_doubts(doubted)}" if doubted.doubts else text


def against_development(change: stats.Estimate, period: str) -> str:
    return (
        "The holdout's alpha differs from that of development by "
        f"{number(change.value, '+' + return_format(period))} {period}, with a "
        f"standard error of {number(change.error, return_format(period))} (t = {number(change.t)})."
    )


def after_trials(verdict: Verdict, picked_from: int = 0) -> str:
    """What the bar allows for, to follow the bar in a sentence."""
    if verdict.trials == 1 and not picked_from:
        return "on a first trial"
    text = f"after {verdict.trials:,} trials on this market"
    if picked_from:
        return f"{text}, since its columns were picked from {picked_from:,} signals that had been shown"
    if verdict.effective_trials < 0.9 * verdict.trials:
        return f"{text}, which are alike enough to count as {verdict.effective_trials:,.1f}"
    return text


def doubt_sentences(verdict: Verdict, evidence: Evidence, settings: Model) -> list[str]:
    """One for each doubt that a check raised. The others open the report as alerts."""
    reasons = {
        "missing delistings": (
            "Some names vanish with no delisting return. If each had earned "
            f"{number(settings.missing_delisting, '.0%')}, the t would be {{t}}. Name a file of their returns as "
            "'delistings' under [returns]."
        ),
        "own close": (
            "The book is filled at the close that gave the signal, or at opens that repeat it, so noise in that price "
            "looks like a forecast. Without that noise its t is {t}. Daily prices with no such opens are filled later."
        ),
        "few outcomes": "Without the ten largest outcomes the t is {t}. Check those against another source.",
        "other factors": (
            "With the other series in the factor files as controls, the t is {t}. Add them to 'names' under [factors]."
        ),
    }
    return [reasons[check.name].format(t=number(check.t)) for check in evidence.checks if check.name in verdict.doubts]


def leak_alert(evidence: Evidence, suspects: Sequence[str], unit: str = "month") -> str:
    behind = f" It comes from {listing(suspects)}." if suspects else ""
    return (
        f"This is likely a leak: an IC of {number(evidence.ic)} with a t of "
        f"{number(max(evidence.t, evidence.ic_t), '.0f')} is more than honest signals give.{behind} Check that each "
        f"input was known at formation, that accounts are dated by filing, that nothing is made from next {unit}'s "
        "price, and that nothing was ranked or scaled over the whole sample."
    )


def checks_table(verdict: Verdict, evidence: Evidence, flaws: Collection[str], dates: str) -> Table:
    passes = evidence.t > verdict.bar
    rows = [["The skill test", "passed" if passes else "not passed", "", number(evidence.t), ""]]
    for check in evidence.checks:
        if not passes:
            result = ["", ""]
        elif goes(check, evidence, verdict.bar):
            result = ["failed", check.name]
        else:
            result = ["passed", ""]
        rows.append([_CHECKS[check.name], *result, number(check.t), number(check.fall, ".1f")])
    for name, label in _SEEN_IN_THE_DATA.items():
        raised = verdict.likely_leak if name == "leak" else name in flaws
        rows.append([label, *(["seen", name] if raised else ["not seen", ""]), "", ""])
    half = evidence.second_half
    faded = ""
    if passes:
        faded = "absent" if verdict.absent_from_second_half else "passed"
    rows.append(["The second half alone", faded, "", number(half.t), number(half.fall, ".1f")])
    note = (
        f"A check raises a doubt if the t falls under the bar of {number(verdict.bar)} or to a fifth, and the alpha "
        f"falls by over {MARGIN:g} standard errors of that fall. A check that cannot apply to these data is left out."
    )
    return Table(
        "checks",
        f"What else could explain it; {dates}",
        ["Check", "Result", "Doubt", "t", "Fall, in errors"],
        rows,
        note,
        labels=3,
    )


def spent_alert(holdout: Span | None, why: str | None) -> list[str]:
    if not (holdout and why):
        return []
    return [f"The holdout ({span_label(*holdout)}) is spent: {why}. It is no clean test of this result."]
