"""Speed and memory, as ratios from one run. docs/performance.md gives the method and the results."""
