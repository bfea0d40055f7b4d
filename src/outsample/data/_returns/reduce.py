"""From the tally of a source's rows to the fields of its history."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from outsample._core.arrays import Floats, Ints, ratio
from outsample._core.calendar import as_date
from outsample._core.errors import InputError
from outsample.data._keys import conflict
from outsample.data._returns.layout import Layout
from outsample.data._returns.months import Months
from outsample.data._returns.tally import INPUTS, Fault, Rows

TRADING_DAYS_A_MONTH = 21
_PASSED_ON = INPUTS[4:]
_WITHIN_MONTH = ("days", "day_sum", "day_squares", "best_day")
_GAPS_TO_JUDGE_BY = 200


def frequency(batches: Iterable[Rows], label: str) -> tuple[bool, Iterator[Rows]]:
    """Whether the rows are daily, told from the first of them, and all the rows again."""
    rest, seen, gaps = iter(batches), [], np.empty(0, np.int32)
    while len(gaps) < _GAPS_TO_JUDGE_BY and (rows := next(rest, None)) is not None:
        seen.append(rows)
        asset, day = (np.concatenate([getattr(each, key)[:100_000] for each in seen]) for key in ("asset", "day"))
        gaps = np.diff(np.sort((asset.astype(np.int64) << 32) + day))
        gaps = gaps[(gaps > 0) & (gaps < 1 << 31)]
    # The lower quartile, since gaps in a history lengthen the others.
    usual = np.quantile(gaps, 0.25, method="lower") if len(gaps) else 30
    if usual > 4 and not 24 <= usual <= 35 and len(gaps) > 10:
        raise InputError(f"{label}: an asset's rows are {usual} days apart. Give daily or monthly data.")
    return bool(usual <= 4), chain(seen, rest)


def fields_to_tally(inputs: Collection[str], is_price: bool, daily: bool, trusted: bool) -> list[str]:
    """Only those that this source can fill: a monthly file has millions of each."""
    fields = [
        "asset",
        "month",
        "repeated",
        "bad",
        "joined",
        "last_day",
        "growth",
        *(key for key in _PASSED_ON if key in inputs),
    ]
    fields += [] if is_price else ["first_value"]
    fields += [] if trusted else ["rise", "rise_day"]
    fields += ["traded_days", "traded", "moves", "impact"] if "dollar_volume" in inputs else []
    if daily:
        fields += ["follows", "first_day", "peak", *_WITHIN_MONTH, *["overnight"] * ("open_ratio" in inputs)]
    return fields


def as_error(fault: Fault, name: str, is_price: bool, label: str) -> InputError:
    if not fault.conflict:
        return InputError(
            f"{label}: {name} returns {fault.values['value'][1]:.0%} on {as_date(fault.days[1])}, and nothing can lose "
            'more than 100%. Leave a missing return empty, or set units = "percent".'
        )
    pair = pl.DataFrame({"asset": [name] * 2, "date": list(map(as_date, fault.days)), **fault.values})
    return conflict(label, pair.rename({"value": "adj_close" if is_price else "ret"}))


def history_fields(
    tallied: dict[str, Floats], month: Ints, months: Months, daily: bool, layout: Layout
) -> dict[str, Floats]:
    """By cell of the history, as `tallied` and `month` are."""
    growth = tallied["growth"]
    place, is_price = month - months.first, "first_value" not in tallied
    whole, closes = tallied["joined"] == 1, ~np.isnan(tallied["last_day"]) & (growth != 0)
    if daily:
        closes &= tallied["last_day"] >= months.closes[place]
        from_last_close = (tallied["follows"] == 1) & months.has_close[np.maximum(place - 1, 0)]
        from_open = (from_last_close | (tallied["first_day"] <= months.opens[place])) & months.has_open[place]
        whole &= from_last_close if is_price else from_open
    # A monthly return is passed on as it came, to the last digit.
    ret = growth - 1 if is_price or daily else tallied["first_value"]
    fields = {"ret": np.where(whole, ret, np.nan), "closes": closes.astype(np.float32)}
    fields["closes"][np.isnan(tallied["joined"])] = np.nan
    fields |= {key: tallied[key] for key in (*_PASSED_ON, *_WITHIN_MONTH, "overnight", "rise") if key in tallied}
    if "rise_day" in tallied:
        fields["rise_day"] = tallied["rise_day"].astype(np.float32)
    if daily:
        fields["high"] = ratio(tallied["peak"], growth)
    if "traded" in tallied:
        unit, days = (1, 1) if daily else (layout.monthly_volume_unit, TRADING_DAYS_A_MONTH)
        fields["dollar_volume"] = ratio(tallied["traded"] * (unit / days), tallied["traded_days"])
        fields["impact"] = ratio(tallied["impact"], tallied["moves"] * unit)
    return fields


def in_order_of_name(scanned_names: dict[int, str], code: Ints) -> tuple[list[str], Ints]:
    """The assets that some `code` stands for, and each one's place among them, whatever the file's order was."""
    codes = sorted(np.flatnonzero(np.bincount(code)).tolist(), key=scanned_names.__getitem__)
    place = np.zeros(code.max() + 1, np.int32)
    place[codes] = np.arange(len(codes))
    return [scanned_names[each] for each in codes], place[code]
