"""Users' Python functions as tasks over Arrow batches."""
