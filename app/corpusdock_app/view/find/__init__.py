"""Search and SQL over a whole split."""
