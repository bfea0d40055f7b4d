from ._bar import Search
from ._entries import Event, MarketRecord, Trial
from ._holdout import HoldoutState
from ._ledger import open_ledger
from ._luck import luck
from ._market import Sample
from ._memo import Memo
from ._readings import Reading, readings_of
from ._series import Series, Shown
from ._store import Stored, find_stored, load, store, stored_folder
from ._tags import Difference, Identity

__all__ = [
    "Difference",
    "Event",
    "HoldoutState",
    "Identity",
    "MarketRecord",
    "Memo",
    "Reading",
    "Sample",
    "Search",
    "Series",
    "Shown",
    "Stored",
    "Trial",
    "find_stored",
    "load",
    "luck",
    "open_ledger",
    "readings_of",
    "store",
    "stored_folder",
]
