"""The chance that a trade beats its cost."""
