"""Rows: one module a format, behind the contracts in `base`."""
