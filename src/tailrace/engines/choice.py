"""Which engine a run uses when the caller names none."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import field

from tailrace.engines.session import Engine, Observer
from tailrace.errors import UsageError, suggestion
from tailrace.frozen import frozen
from tailrace.settings import ENGINES, Settings


@frozen
class Ambient:
    """What the running job has chosen."""

    engine: str | Engine | None = None
    settings: Settings = field(default_factory=Settings)
    observer: Observer | None = None


_ambient: ContextVar[Ambient | None] = ContextVar("ambient", default=None)


def ambient() -> Ambient:
    return _ambient.get() or Ambient()


@contextmanager
def using(
    engine: str | Engine | None = None, settings: Settings | None = None, observer: Observer | None = None
) -> Iterator[None]:
    """Make these the defaults inside the block. What is not given stays as it was."""
    outer = ambient()
    chosen = Ambient(
        engine or outer.engine, outer.settings if settings is None else settings, observer or outer.observer
    )
    token = _ambient.set(chosen)
    try:
        with choose(None, chosen.settings).file_systems(chosen.settings):
            yield
    finally:
        _ambient.reset(token)


def choose(engine: str | Engine | None, settings: Settings) -> Engine:
    """The engine named, else the running job's, else the one in the settings, else the local one."""
    engine = engine or ambient().engine or settings.engine
    if isinstance(engine, Engine):
        return engine
    if engine == "local":
        from tailrace.engines.local.engine import LocalEngine

        return LocalEngine()
    if engine == "spark":
        from tailrace.engines.spark.engine import SparkEngine

        return SparkEngine()
    if not isinstance(engine, str):
        raise UsageError(f"{engine!r} is not an engine; wrap a Spark session as tr.SparkEngine(session)")
    raise UsageError(f'no engine "{engine}".{suggestion(engine, ENGINES)} Engines: {", ".join(ENGINES)}')
