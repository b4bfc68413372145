"""Scans of a table, run as tasks on an executor. It knows nothing of the state."""
