"""Programs that the benchmarks start. Some run in a peer's environment, where nodemt is not installed."""
