"""Saved plans of repeatable tasks: the journal, the runner and its executors. Knows nothing of formats."""
