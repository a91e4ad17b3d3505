"""Speed and exactness beside the peers. Run as `python -m benchmarks`."""
