from pathlib import Path

import polars as pl
import pytest

from outsample.io import Characteristics, open_tables, recognise_characteristics


@pytest.mark.parametrize(
    ("columns", "vendor"),
    [
        ("gvkey datadate at", "Compustat annual"),
        ("gvkey datadate atq", "Compustat quarterly"),
        ("ticker dimension datekey", "Sharadar fundamentals"),
        ("permno DATE mvel1", "Gu-Kelly-Xiu"),
        ("id eom be_me", "Jensen-Kelly-Pedersen"),
        ("permno yyyymm BM", "Open Source Asset Pricing"),
        ("permno date value", "dated table"),
    ],
)
def test_a_vendor_is_known_by_its_columns(columns, vendor):
    frame = pl.DataFrame({name: ["ARQ"] for name in columns.split()})
    settings = Characteristics(path=frame)
    (table,) = open_tables(frame, settings, Path())
    assert recognise_characteristics(table, settings).name == vendor
