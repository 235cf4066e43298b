"""The bundled jobs. They use public names only."""
