"""Saying when orders were filled, what delay cost, and what was hedged."""

from outsample.portfolio import Costs

_WHEN = {
    "same close": "at the close that gave them, as the bars allow nothing sooner than a whole bar later",
    "next open": "at the next open, or at the next close for a name without one",
    "next close": "at the next close",
}


def fill_sentence(fill: str, delay_share: float) -> str:
    sentence = f"Orders were filled {_WHEN[fill]}."
    if delay_share:
        sentence += f" For that, costs include one day's share of the gross return, 1/{1 / delay_share:.0f}."
    return sentence


def hedge_sentences(factors: list[str], factor_frequency: str, fill: str) -> list[str]:
    if factors == ["Universe"]:
        return ["With no file of factors, the universe's own return is the one factor."]
    if fill != "same close" and factor_frequency != "day":
        return [
            f"The factors are {factor_frequency}ly, so they hedge a book that is filled a bar after their "
            "period starts."
        ]
    return []


def delay_clause(costs: Costs) -> str:
    return f" and a cost of delay, {costs.delay:g} of one day's deviation" if costs.delay else ""
