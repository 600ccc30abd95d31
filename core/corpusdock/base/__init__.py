"""What every layer shares: errors, cancellation, threads, folders and units."""
