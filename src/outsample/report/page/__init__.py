"""A page, its blocks, and how they are drawn."""
