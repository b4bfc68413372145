"""Users' Spark SQL, bound against a table's schema and run over Arrow batches."""
