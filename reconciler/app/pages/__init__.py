"""Gathers what the dashboard's pages show."""
