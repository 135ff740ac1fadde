"""Tabular formats: CSV and TSV, xlsx, Parquet and JSON Lines."""
