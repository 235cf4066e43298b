"""The SQL printer and its two dialects."""
