"""What a shard job does to rows, and how its work is divided."""
