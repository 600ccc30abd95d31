"""The grid of rows."""
