"""Pages and charts, drawn from data that the caller hands over."""
