"""The Spark functions that users may call, each written out for DuckDB."""
