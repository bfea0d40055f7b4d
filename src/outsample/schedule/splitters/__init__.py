"""Cross-validation splits that keep whole dates together."""
