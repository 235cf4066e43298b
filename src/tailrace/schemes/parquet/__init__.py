"""Parquet files."""

from tailrace.schemes.parquet.scheme import Parquet as Parquet
