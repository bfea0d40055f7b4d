"""One file for each vendor: how its tables are recognised, and what their columns mean."""
