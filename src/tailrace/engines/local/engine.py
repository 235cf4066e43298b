"""The engine that runs flows in this process."""

from tailrace.engines.session import Context, Engine, Session


class LocalEngine(Engine):
    """Embedded DuckDB, with kernels for graphs. The settings `tailrace.memory`, `threads` and `scratch` size it."""

    name = "local"

    def open(self, context: Context) -> Session:
        from tailrace.engines.local.session import LocalSession

        return LocalSession(context)
