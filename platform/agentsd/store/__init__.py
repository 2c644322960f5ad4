"""The DuckDB file, and how processes share it. All SQL lives here."""
