"""The global stock characteristics of Jensen, Kelly and Pedersen."""

import re

from outsample.io._settings import Characteristics
from outsample.io.tables.spellings import ASSET, FIRM
from outsample.io.tables.table import Table, header_key
from outsample.io.vendors.characteristics_layout import CharacteristicsLayout, id_column, present

_NOT_CHARACTERISTICS = (
    *("id", "date", "excntry", "iid", "size_grp", "curcd", "fx", "obs_main", "exch_main", "common"),
    *("primary_sec", "source_crsp", "comp_tpci", "comp_exchg", "crsp_shrcd", "crsp_exchcd", "gics"),
    *("sic", "naics", "ff49", "ret_lag_dif", "adjfct", "bidask", "ret", "ret_exc", "ret_local"),
    *("prc_local", "prc_high", "prc_low", "shares", "tvol", "me_company"),
)


def read_jensen_kelly_pedersen(table: Table, settings: Characteristics) -> CharacteristicsLayout | None:
    if not table.has("eom") or not (table.has("id") or table.has("ret_exc_lead1m")):
        return None
    leads = [name for name in table.columns if re.search(r"lead\d+m", header_key(name))]
    return CharacteristicsLayout(
        name="Jensen-Kelly-Pedersen",
        id=id_column(table, settings),
        known=table.named("eom"),
        timing="formation",
        hidden=present(table, *ASSET, *FIRM, *_NOT_CHARACTERISTICS),
        future=frozenset(leads),
    )
