"""The language of derived columns."""
