"""Speed, memory and accuracy, measured beside the peers. Each module runs as `python -m benchmarks.NAME`."""
