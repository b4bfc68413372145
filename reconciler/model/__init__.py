"""The vocabulary of every layer: specs, statuses and errors. It does no I/O."""
