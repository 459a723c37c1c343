"""The one reader of tables: delimited text, JSON, xlsx, Parquet and data frames."""
