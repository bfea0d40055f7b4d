"""What has been tried, what was found, and which months are still sealed."""

from outsample.record._bar import Search
from outsample.record._holdout import HoldoutState
from outsample.record._ledger import Event, Ledger, MarketRecord, Trial, open_ledger
from outsample.record._luck import Luck, luck
from outsample.record._market import Sample
from outsample.record._memo import Memo
from outsample.record._readings import Reading, readings_of
from outsample.record._series import Series, Shown
from outsample.record._store import Stored, find_stored, load, store, stored_folder
from outsample.record._tags import Difference, Identity

__all__ = [
    "Difference",
    "Event",
    "HoldoutState",
    "Identity",
    "Ledger",
    "Luck",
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
