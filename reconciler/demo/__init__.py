"""A small lake with planted incidents, for `reconciler demo`."""
