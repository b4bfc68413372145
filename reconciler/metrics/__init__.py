"""Arrow batches become mergeable summaries, and summaries become metric rows. No I/O."""
