"""Types, expressions, nodes and rewrites: frozen values that know no engine and no file."""
