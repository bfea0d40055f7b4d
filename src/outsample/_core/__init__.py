"""Errors, calendars and the few helpers that every other folder needs."""
