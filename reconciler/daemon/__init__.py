"""The unattended loop: watch the specs, fire triggers, run workers."""
