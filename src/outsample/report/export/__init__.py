"""Writing a result to files, and a page for a paper."""
