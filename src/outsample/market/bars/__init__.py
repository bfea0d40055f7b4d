"""From prices or returns in any layout to cleaned bars, at the file's own frequency."""
