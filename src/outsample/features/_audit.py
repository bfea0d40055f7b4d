"""What was assumed and what was dropped on the way from files to the panel."""

from dataclasses import dataclass

import polars as pl

from outsample.io import SourceNotes


@dataclass(frozen=True)
class Audit:
    """Everything that `check` says about a panel."""

    readings: list[SourceNotes]
    funnel: pl.DataFrame
    """`step` and the `rows` left after it."""
    missing: pl.DataFrame
    """For each `column`, the rows where it is `missing`, is the `only` gap, and was `filled`."""
    coverage: pl.DataFrame
    """For each `year`, average `names` and `complete` rows a formation, `members` and their `share`."""
    breaks: pl.DataFrame
    """`asset`, `date`, the `rise` as a multiple, and whether the user `kept` it."""
    flaws: dict[str, str]
    """What the data alone give cause to doubt, by the doubt's name. These sentences open every report."""
    warnings: list[str]
