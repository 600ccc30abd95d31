"""The shard job: rows from any store, to shards in any store."""
