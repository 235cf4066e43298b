"""Plain text, a row for each line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tailrace.errors import OutputError, PlanError
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import INT64, TEXT, Fields
from tailrace.schemes.scheme import Merged, Scheme, Split
from tailrace.schemes.text.base import UTF8, TextScheme, require_flat
from tailrace.storage.compression import suffix_of
from tailrace.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa


class TextLine(TextScheme):
    """Lines of text. Reading gives `offset`, the byte at which a line starts in its decompressed file, and `line`.

    Writing joins a row's fields with tabs, and a null is empty. A pipe that has just the fields that this scheme
    reads is written as its lines alone.

    Args:
        fields: Other names for what is read: the offset's and the line's, or the line's alone.
        sink_fields: The fields to write, if not all.
        encoding: The file's encoding, by Python's name for it.
        compression: `gzip`, `bzip2` or `zstd`, for the parts of a folder. A single file's name says its own.
    """

    fields: Fields

    def __init__(
        self,
        fields: str | Sequence[str] = ("offset", "line"),
        *,
        sink_fields: str | Sequence[str] | None = None,
        encoding: str = UTF8,
        compression: str | None = None,
    ) -> None:
        names = _names(fields)
        if len(names) not in (1, 2):
            raise PlanError(f"TextLine reads an offset and a line, or a line alone, so it cannot have {fields!r}")
        self.fields = Fields(zip(names, (INT64, TEXT)[-len(names) :], strict=True))
        self.sink_fields = None if sink_fields is None else _names(sink_fields)
        super().__init__(encoding, compression)

    @property
    def extension(self) -> str:
        return ".txt" + suffix_of(self.compression)

    def read(self, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
        from tailrace.schemes.text.lines import read_lines

        return read_lines(split, self.encoding, self.fields.pick(columns))

    def merged(self, files: Sequence[File], columns: Sequence[str]) -> Merged | None:
        return None if INT64 in self.fields.pick(columns).values() else super().merged(files, columns)

    def for_writing(self, fields: Fields) -> Scheme:
        require_flat(self._written(fields), "TextLine")
        return self

    def lines(self, batch: pa.RecordBatch, fields: Fields) -> pa.Array:
        import pyarrow.compute as pc

        from tailrace.schemes.text.arrays import may_hold
        from tailrace.schemes.text.formatting import to_text
        from tailrace.schemes.text.writing import first_where, lines_of

        texts = [to_text(batch[name], kind) for name, kind in self._written(fields).items()]
        for each in (each for each in texts if may_hold(each, "\r\n")):
            if (broken := first_where(each, pc.match_substring_regex(each, r"[\r\n]"))) is not None:
                raise OutputError(f"{broken!r} holds a line break, so it cannot be one line. Write CSV or JSON lines")
        return lines_of(([each] for each in texts), "\t", "")

    def _written(self, fields: Fields) -> Fields:
        return fields.pick(self.sink_fields or (list(fields)[-1:] if fields == self.fields else fields))


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) for name in listed):
        raise PlanError(f"a field's name is text, not {names!r}")
    return listed
