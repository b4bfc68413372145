"""Messages, and their delivery to channels and callbacks."""
