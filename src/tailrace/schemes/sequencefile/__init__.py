"""Hadoop's SequenceFiles, of Writables or of Cascading's tuples."""

from tailrace.schemes.sequencefile.scheme import SequenceFile

__all__ = ["SequenceFile"]
