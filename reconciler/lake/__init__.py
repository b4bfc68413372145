"""Delta tables and the storage beneath them."""
