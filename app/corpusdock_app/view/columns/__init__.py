"""A profile of each column."""
