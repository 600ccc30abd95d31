"""The files of a split."""
