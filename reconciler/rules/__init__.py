"""Measured values become verdicts. No I/O."""
