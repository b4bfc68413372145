"""Spec files become models, or problems that name file, line and field."""
