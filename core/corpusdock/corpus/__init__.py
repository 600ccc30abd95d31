"""Files become configs and splits, and a split becomes one table."""
