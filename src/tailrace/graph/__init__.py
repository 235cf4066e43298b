"""Graph analytics over pipes."""
