"""Matching the asset names of one file with those of another."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from outsample._core.arrays import Ints
from outsample._core.errors import InputError, listing

_SEPARATORS = str.maketrans("./_ ", "----")


def factorize(names: pl.Series) -> tuple[list[str], Ints]:
    """The distinct names in order, and each row's place among them (−1 if it has none)."""
    distinct = names.unique().drop_nulls()
    distinct = distinct.gather(distinct.cast(pl.String).arg_sort())
    codes = distinct.to_physical().to_numpy()
    code_of_null = int(codes.max(initial=0)) + 1
    place_of_code = np.full(code_of_null + 1, -1, np.int32)
    place_of_code[codes] = np.arange(len(codes))
    row_codes = names.to_physical().fill_null(code_of_null).to_numpy()
    return distinct.cast(pl.String).to_list(), place_of_code[row_codes]


def positions(names: Sequence[str], among: Sequence[str]) -> Ints:
    """Where each name is in `among`, or −1. A last −1 lets a row with no name index the result.

    `BRK.B` finds `brk-b`, and `001690` finds `1690`, unless that could confuse two names.
    """
    exact = {name: place for place, name in enumerate(among)}
    places = [exact.get(name, -1) for name in names]
    if -1 in places:
        claimed = set(names)
        unclaimed = [(loose_name(name), place) for name, place in exact.items() if name not in claimed]
        times = Counter(key for key, _ in unclaimed)
        loose = {key: place for key, place in unclaimed if times[key] == 1}
        places = [exact[name] if name in exact else loose.get(loose_name(name), -1) for name in names]
    return np.array([*places, -1], np.int32)


def locate(names: pl.Series, among: Sequence[str], label: str, remedy: str = "") -> Ints:
    """Each row's place in `among`, the assets of the returns file. Some row must have one."""
    distinct, rows = factorize(names)
    places = positions(distinct, among)
    if (places < 0).all():
        raise no_assets_in_common(label, distinct, among, remedy)
    return places[rows]


def no_assets_in_common(label: str, names: Sequence[str], assets: Sequence[str], remedy: str = "") -> InputError:
    return InputError(
        f"{label} has no asset in common with the returns. It has {listing(names) or 'none'}; "
        f"the returns have {listing(assets)}. {remedy or 'Use the same identifiers in both.'}"
    )


def loose_name(name: str) -> str:
    """What the spellings of one ticker or number have in common."""
    return (name if name.isalnum() else name.translate(_SEPARATORS)).upper().lstrip("0")
