"""Strategies through history: signals, overlays, cross-validation, reach and nulls."""
