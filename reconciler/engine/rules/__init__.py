"""Exact values for rules: specs are bound to measures, and measures are taken in shared scans."""
