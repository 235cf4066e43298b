"""Avro's object container files."""

from tailrace.schemes.avro.scheme import Avro

__all__ = ["Avro"]
