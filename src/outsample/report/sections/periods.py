"""Words for the periods of a schedule. A `unit` is "day", "week", "month", "quarter" or such as "5-day period"."""

import re


def per(unit: str) -> str:
    """As in "0.5% a month" or "0.2% an 8-day period"."""
    starts_with_vowel_sound = re.match(r"8|11-|18-", unit)
    return f"an {unit}" if starts_with_vowel_sound else f"a {unit}"


def plural(unit: str) -> str:
    return f"{unit}s"


def return_format(period: str) -> str:
    """For a mean return over a unit, or over a period such as "a year". Two decimals would round a day's to zero."""
    return ".2%" if period.endswith(("month", "quarter", "year")) else ".3%"
