"""Comma-separated, tab-separated and other delimited text."""

from tailrace.schemes.delimited.scheme import Delimited as Delimited
