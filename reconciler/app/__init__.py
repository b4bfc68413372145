"""The use cases: plan, apply, refresh, check and deliver."""
