"""Timings, each beside a peer or a target. `python -m benchmarks.shapes` is the main one."""
