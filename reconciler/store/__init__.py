"""The state: monitors, runs, alerts and the audit log, in SQLite or PostgreSQL."""
