"""The commands, and their text and JSON views."""
