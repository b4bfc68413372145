"""The daemon, while everything around it breaks: `python -m benchmarks.faults`."""
