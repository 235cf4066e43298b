"""Where and how a sink writes, as far as can be settled without touching a file."""

import os
import re
from collections.abc import Iterable, Sequence

from tailrace.errors import PlanError, listing, suggestion
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.types import Fields
from tailrace.schemes.registry import EXTENSIONS, scheme_for
from tailrace.schemes.scheme import Scheme
from tailrace.schemes.tap import Tap, checked_scheme
from tailrace.storage.commit import ADDING_MODES, MODES
from tailrace.storage.compression import codec_of, format_extension
from tailrace.storage.files import PathLike, absolute

_NOT_IN_NAMES = (t.List, t.Map, t.Record, t.BYTES)
# Nobody who gives one of these names expects a folder of Parquet. Other endings, as in `sales.v2`, name no format.
_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|orc|arrow|feather|ipc|pq|parq|psv|xml|html?|ya?ml|toml|geojson|pdf|docx?|md|sql|db|sqlite3?|duckdb"
    r"|h5|hdf5|npy|npz|pkl|pickle|zip|tar|tgz|7z|rar|xz|lzma|lz4|lzo|snappy|br|deflate)"
)


@frozen
class Target:
    path: str  # as the user wrote it
    location: str  # absolute
    scheme: Scheme
    fields: Fields  # with those of `partition_by`, which are in folders' names and not in the files
    mode: str | None = None
    partition_by: tuple[str, ...] = ()
    parts: int | None = None
    single_file: bool = True
    is_trap: bool = False
    takes_mode: bool = True  # a trap or a checkpoint does not

    @classmethod
    def declare(
        cls,
        path_or_tap: PathLike | Tap,
        fields: Fields,
        scheme: Scheme | None = None,
        mode: str | None = None,
        partition_by: str | Iterable[str] = (),
        parts: int | None = None,
    ) -> Target:
        tap = path_or_tap if isinstance(path_or_tap, Tap) else Tap(path_or_tap)
        if checked_scheme(scheme) and tap.scheme:
            raise PlanError(f"the tap for {tap.path} already has a scheme; leave one of them out")
        keys = _partition_keys(partition_by, fields)
        named = absolute(tap.path)
        given = scheme or tap.scheme
        chosen = given.for_path(named) if given else scheme_for(named) or _default_scheme(named)
        single_file = not keys and not tap.path.endswith("/") and _names_a_file(named, chosen)
        stored = Fields((name, kind) for name, kind in fields.items() if name not in keys)
        target = cls(tap.path, named, chosen.for_writing(stored), fields, mode, keys, parts, single_file)
        target._check_options()
        return target

    @classmethod
    def trap(cls, path: PathLike) -> Target:
        """One file of lines, from one text field `line`."""
        from tailrace.schemes.textline import TextLine

        fields = Fields({"line": t.TEXT})
        return cls(
            os.fspath(path), absolute(path), TextLine().for_writing(fields), fields, is_trap=True, takes_mode=False
        )

    @property
    def stored_fields(self) -> Fields:
        return self.fields.pick(name for name in self.fields if name not in self.partition_by)

    @property
    def extension(self) -> str:
        """Of its files. A codec that its path names applies to a folder's parts too."""
        path, own = self.path.rstrip("/"), self.scheme.extension
        if self.single_file:
            return "".join(self.path.rpartition(".")[1:]) if codec_of(path) else ""
        return own + os.path.splitext(path)[1] if codec_of(path) and not codec_of(f"part{own}") else own

    @property
    def layout(self) -> str:
        """What parts must share to be read together."""
        folders = f" partitioned by ({self.fields.pick(self.partition_by)})" if self.partition_by else ""
        return f"{format_extension(f'part{self.extension}')} files of ({self.stored_fields}){folders}"

    def _check_options(self) -> None:
        if self.mode is not None and self.mode not in MODES:
            raise PlanError(f'no mode "{self.mode}".{suggestion(str(self.mode), MODES)} Modes: {listing(MODES)}')
        if self.mode == "partitions" and not self.partition_by:
            raise PlanError('mode="partitions" replaces the partitions that are written, so it needs partition_by')
        if self.parts is not None and (type(self.parts) is not int or self.parts < 1):
            raise PlanError(f"parts is a whole number from 1, not {self.parts!r}")
        if not self.single_file:
            return
        if self.mode in ADDING_MODES or (self.parts or 1) > 1:
            option = f'mode="{self.mode}"' if self.mode in ADDING_MODES else f"parts={self.parts}"
            raise PlanError(f"{option} is for a folder, and {self.path} is one file. End the path with /")
        wanted = codec_of(f"part{self.scheme.extension}")
        if wanted and wanted != codec_of(self.path):
            suffix = os.path.splitext(f"part{self.scheme.extension}")[1]
            raise PlanError(f"the scheme compresses, so {self.path} must end in {suffix} to be read again")


def _partition_keys(partition_by: str | Iterable[str], fields: Fields) -> tuple[str, ...]:
    keys: Sequence[str] = [partition_by] if isinstance(partition_by, str) else list(partition_by or ())
    if not all(isinstance(key, str) for key in keys):
        raise PlanError("partition_by takes the names of fields; compute a key with assign first")
    for name, kind in fields.pick(keys).items():
        if kind in _NOT_IN_NAMES or type(kind) in _NOT_IN_NAMES:
            raise PlanError(f'"{name}" is {kind}, which cannot be part of a folder\'s name')
    if keys and len(keys) == len(fields):
        raise PlanError("partition_by takes every field, which leaves nothing to put in the files")
    return tuple(keys)


def _default_scheme(path: str) -> Scheme:
    from tailrace.schemes.parquet import Parquet

    if codec_of(path):
        raise PlanError(f"cannot tell the format of {path}. Give a scheme, or name a text format, as in out.csv.gz")
    if _OTHER_FORMATS.fullmatch(extension := format_extension(path)):
        raise PlanError(
            f"Tailrace does not write {extension} files. End the name with one of {', '.join(EXTENSIONS)}; "
            "add .gz to compress a text format"
        )
    return Parquet()


def _names_a_file(path: str, scheme: Scheme) -> bool:
    own = format_extension(f"part{scheme.extension}")
    return bool(scheme_for(path) or codec_of(path) or (own and format_extension(path) == own))
