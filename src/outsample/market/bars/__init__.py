"""From prices or returns in any layout to each asset's months."""
