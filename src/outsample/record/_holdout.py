"""Which months of a market are sealed, and what it takes to look at them."""

from collections.abc import Iterable

from outsample._core.dates import Span, month_label, span_label
from outsample._core.errors import InputError, listing
from outsample._core.version import METHOD
from outsample.record._entries import Event, MarketRecord


def _months(spans: Iterable[Span | None]) -> set[int]:
    return {month for span in set(spans) if span for month in range(span[0], span[1] + 1)}


class HoldoutState:
    """The rules of the holdout, applied to what the ledger holds on one market."""

    def __init__(self, market: MarketRecord) -> None:
        self._first_tag = market.first_tag
        self._readings = market.of_kind("reading")
        self._seals = market.of_kind("seal")
        self._reveals = market.of_kind("reveal")
        seen = [event.months for event in market.of_kind("develop")]
        self._developed = _months([*seen, *(trial.developed for trial in market.trials)])

    @property
    def current(self) -> Span | None:
        """The holdout of every study on this market that names no dates of its own."""
        return self._seals[-1].months if self._seals else None

    def develop(self, months: Span, holdout: Span | None, force: bool) -> list[Event]:
        """What to record so that `months` may be seen, with `holdout` after them. Or a refusal."""
        sealed = _months(event.months for event in self._seals + self._reveals) - self._developed
        opened = sorted(sealed & _months([months]))
        if opened and not force:
            after = "" if holdout is None else f" Then {span_label(*holdout)} is sealed in their place."
            raise InputError(
                f"This would develop on {span_label(opened[0], opened[-1])}, which the ledger holds sealed as "
                "this market's holdout. Remove 'holdout' from [cuts] to keep them so, or repeat the command "
                f"with --force to spend them for good.{after}"
            )
        events = [Event("develop", months=months, forced=True)] if opened else []
        if holdout and (self.current is None or (holdout[0] > self.current[0] and months[1] >= self.current[0])):
            events.append(Event("seal", months=holdout, forced=bool(opened)))
        return events

    def see(self, months: Span) -> list[Event]:
        """What to record before the outcomes of `months` are handed over outside any trial."""
        return [Event("develop", months=months)] if _months([months]) - self._developed else []

    def reveal(self, months: Span, tag: str, force: bool) -> list[Event]:
        """What to record before anything is computed on `months` for `tag`. Or a refusal."""
        reason = self.why_spent(months, tag)
        # A read that was killed showed nothing, and may be finished. An earlier method's cannot be told from one.
        shown = [*(event for event in self._reveals if event.details.get("method") != METHOD), *self._readings]
        first = next((event for event in shown if _months([months]) & _months([event.months])), None)
        if first:
            assert first.months
            reason = reason or (
                f"it was already revealed for {first.tag} on {first.created[:10]}, to {month_label(first.months[1])}, "
                "and this would be a second reading, with other data, signals, weights or code in those months"
            )
        again = f" `reveal --tag {first.tag}` shows the first reading again." if first else ""
        if reason and not force:
            raise InputError(
                f"The holdout ({span_label(*months)}) cannot test this trial ({tag}): {reason}. Name later "
                "months under [cuts] for a clean one, or repeat the command with --force, which marks these "
                f"as spent in every report.{again}"
            )
        return [Event("reveal", tag, months, forced=reason is not None, details={"method": METHOD})]

    def why_spent(self, months: Span, tag: str | None) -> str | None:
        """Why `months` are no clean test of `tag`, or None if they are."""
        wanted = _months([months])
        if used := sorted(wanted & self._developed):
            return f"{span_label(used[0], used[-1])} has been used for development"
        reads = [event for event in self._reveals if wanted & _months([event.months])]
        counted_as = tag and self._first_tag(tag)
        others = {read.tag: read.created[:10] for read in reads if self._first_tag(str(read.tag)) != counted_as}
        if others:
            return f"it was already revealed for {listing(f'{other} on {day}' for other, day in others.items())}"
        if forced := next((event for event in reads if event.forced), None):
            return f"it was read a second time, on {forced.created[:10]}"
        return None

    def was_read(self, months: Span) -> bool:
        reads = (event.months for event in self._reveals)
        return bool(_months([months]) & _months(reads))

    def how_to_renew(self, holdout: Span, last_month: int, length: int) -> str | None:
        """Advice for a study whose data runs on past its holdout."""
        seen = self._developed | _months(event.months for event in self._reveals)
        first = max(last_month - length + 1, holdout[1] + 1, max(seen, default=holdout[1]) + 1)
        if first > last_month:
            return None
        return (
            f"The data runs to {month_label(last_month)}, but everything from {month_label(holdout[0])} is cut off, "
            f"where this market's holdout starts. To develop on more and keep a clean holdout, set holdout = "
            f'["{month_label(first)}", "{month_label(last_month)}"] under [cuts] and run once with --force.'
        )
