"""The function table: each function's types, spellings and failures, declared once."""
