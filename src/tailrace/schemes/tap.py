"""A data set declared once, to be read and written by name."""

import os

from tailrace.errors import PlanError
from tailrace.schemes.scheme import Scheme
from tailrace.storage.files import PathLike


class Tap:
    """A path and the scheme of its files. `read` and `write` take a tap in place of a path.

    Without a scheme, the path's extension picks one.
    """

    def __init__(self, path: PathLike, scheme: Scheme | None = None) -> None:
        if not isinstance(path, str | os.PathLike):
            raise PlanError(f"a tap takes one path, not {path!r}")
        self.path = os.fspath(path)
        self.scheme = checked_scheme(scheme)

    def __repr__(self) -> str:
        return f"Tap({self.path!r}, {self.scheme!r})"


def checked_scheme(scheme: object) -> Scheme | None:
    if scheme is None or isinstance(scheme, Scheme):
        return scheme
    if isinstance(scheme, type) and issubclass(scheme, Scheme):
        raise PlanError(f"{scheme.__name__} is a class; write {scheme.__name__}()")
    raise PlanError(f"{scheme!r} is not a scheme. Give one such as Delimited(fields), JsonLines() or Parquet()")
