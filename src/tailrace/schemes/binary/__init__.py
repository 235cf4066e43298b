"""What Avro and SequenceFile share: record layouts, block codecs, and careful reading of framed files."""
