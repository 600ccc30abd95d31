"""The training stream: shuffled, shared among ranks and workers, and resumable."""
