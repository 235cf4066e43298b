"""Pipes, expressions and SQL: they check arguments and build plan nodes."""
