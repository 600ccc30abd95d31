"""The rows of a corpus."""
