"""The scheme's options. The work is in the modules beside it, which load only when a file is touched."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.declared import FieldsLike, as_fields
from tailrace.plan.runtime import BadLine
from tailrace.plan.time_formats import reading_of
from tailrace.plan.types import Fields
from tailrace.schemes.scheme import Scheme, Split
from tailrace.schemes.text.base import UTF8, TextScheme, require_flat
from tailrace.storage.compression import format_extension, suffix_of
from tailrace.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa

AUTO = "auto"
TIMES = (t.DATE, t.TIMESTAMP, t.INSTANT)

_BYTE_ORDER_MARK = "\ufeff"


class Delimited(TextScheme):
    """Rows of cells between separators. What is declared is obeyed, and the rest is settled from the first rows.

    A row with too few or too many cells, a cell that is not of its field's type, and a misplaced quote are bad lines.

    Args:
        fields: Names and types. If the header has all these names, in any order or case and among any others, they
            are read by name; otherwise by position.
        sep: The separator. Writing defaults to a tab for `.tsv` and a comma otherwise.
        header: Whether the first row names the columns. With declared fields, the default takes it as a header if it
            spells their names, and refuses one that spells only some. Writing defaults to having one.
        quote: The character around a value that holds a separator or a line break, or None if quotes are data.
            `"auto"` means `"`, but tab-separated text is read so only if it is quoted as a spreadsheet would.
        null: The text of a null, or None if text is never null. In quotes it is text. An empty cell is also null in
            a field that is not text.
        encoding: The file's encoding, by Python's name for it.
        comment: Lines that start with this are skipped.
        skip: The number of lines, such as a title's, before the header or the first row.
        strip: Whether reading removes the spaces around values, and skips rows that are only separators.
        date_format: A `strftime` format for the dates and timestamps, or a format for each field by name.
        decimal: The decimal mark, `.` or `,`.
        positions: The column of each field, from 0, to read a few of many by position.
        width: With `positions`, the number of cells in a row. By default, as many as the first row has.
        compression: `gzip`, `bzip2` or `zstd`, for the parts of a folder. A single file's name says its own.
    """

    def __init__(
        self,
        fields: FieldsLike | None = None,
        *,
        sep: str | None = None,
        header: bool | None = None,
        quote: str | None = AUTO,
        null: str | None = "",
        encoding: str = UTF8,
        comment: str | None = None,
        skip: int | None = None,
        strip: bool = False,
        date_format: str | Mapping[str, str] | None = None,
        decimal: str | None = None,
        positions: Sequence[int] | None = None,
        width: int | None = None,
        compression: str | None = None,
    ) -> None:
        self.fields = None if fields is None else as_fields(fields)
        self.sep, self.header, self.quote, self.null = sep, header, quote or None, null
        self.comment, self.skip, self.decimal, self.width = comment or None, skip, decimal, width
        self.date_format = dict(date_format) if isinstance(date_format, Mapping) else date_format
        self.strip = strip
        self.positions = None if positions is None else tuple(positions)
        super().__init__(encoding, compression)
        self.usual_sep = ","  # what the path's extension suggests
        self.bare_quotes = False  # whether to write a value without quotes if it only has some inside it
        self.guessed: tuple[str, ...] = ()  # which of "fields" and "quote" a later row may prove wrong
        self._check_syntax()
        self._check_fields()

    @property
    def extension(self) -> str:
        return (".tsv" if (self.sep or self.usual_sep) == "\t" else ".csv") + suffix_of(self.compression)

    def format_of(self, name: str, kind: t.Type) -> str | None:
        """The date format of one field."""
        if kind not in TIMES:
            return None
        return self.date_format.get(name) if isinstance(self.date_format, dict) else self.date_format

    def marks_to_quote(self, *, leading: bool) -> tuple[list[str], list[str]]:
        """What a value that is written bare may not hold, and may not start with. `leading` is the first field's."""
        anywhere, first = [self.sep, "\n", "\r"], [self.comment, _BYTE_ORDER_MARK] if leading else []
        (first if self.bare_quotes else anywhere).append(self.quote)
        return list(filter(None, anywhere)), list(filter(None, first))

    def for_path(self, path: str) -> Scheme:
        tabs = self.sep is None and format_extension(path.rstrip("/")) in (".tsv", ".tab")
        return self.replace(usual_sep="\t") if tabs else self

    def settle(self, files: Callable[[], Sequence[File]]) -> Scheme:
        if self.fields is not None:
            return self
        from tailrace.schemes.delimited.sniffing import settle_fields

        return settle_fields(self, files())

    def for_reading(self, files: Sequence[File]) -> Scheme:
        from tailrace.schemes.delimited.sniffing import settle_syntax

        return settle_syntax(self, files)

    def without(self, names: Collection[str]) -> Scheme:
        return self if self.positions or "fields" in self.guessed else self.dropping(names)

    def splits(self, file: File, size: int) -> list[Split]:
        from tailrace.schemes.delimited.reading import with_layout

        splits = super().splits(file, 2 * size if self.quote else size)  # with quotes, each cut needs a look ahead
        return splits if len(splits) == 1 else with_layout(self, splits)

    def read(self, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
        from tailrace.schemes.delimited.reading import read_split

        return read_split(self, split, columns)

    def merged_pieces(self, texts: Sequence[bytes]) -> list[bytes] | None:
        from tailrace.schemes.delimited.reading import under_one_header

        return under_one_header(self, texts)

    def for_writing(self, fields: Fields) -> Scheme:
        if self.positions:
            raise PlanError("Delimited cannot write with positions=; select the fields in the order wanted")
        written = self.replace(
            fields=self.declared_as(fields),
            sep=self.sep or self.usual_sep,
            header=self.header is not False,
            skip=0,
            strip=False,
            decimal=self.decimal or ".",
        )
        if self.quote == AUTO:
            written = written.replace(quote='"', bare_quotes=written.sep == "\t")
        written._check_syntax()
        written._check_fields()
        return written

    def heading(self) -> bytes:
        from tailrace.schemes.delimited.writing import header_line

        return header_line(self) if self.header else b""

    def lines(self, batch: pa.RecordBatch, fields: Fields) -> pa.Array:
        from tailrace.schemes.delimited.writing import row_lines

        return row_lines(self, batch, fields)

    def _check_syntax(self) -> None:
        for option in ("sep", "quote", "null", "comment"):
            value = getattr(self, option)
            if value is not None and (not isinstance(value, str) or "\n" in value or "\r" in value):
                raise PlanError(f"{option}= is text without a line break, not {value!r}")
        quote = '"' if self.quote == AUTO else self.quote
        if quote and len(quote.encode()) != 1:
            raise PlanError(f'quote= is one ASCII character, None or "auto", not {quote!r}')
        if self.sep is not None and (not self.sep or (quote and quote in self.sep)):
            raise PlanError(f"sep= cannot be empty or hold the quote, so it cannot be {self.sep!r}")
        if self.null and ((self.sep and self.sep in self.null) or (quote and self.null.startswith(quote))):
            raise PlanError(f"null= cannot hold the separator or start with the quote, so it cannot be {self.null!r}")
        if self.header not in (None, True, False) or type(self.header) is int:
            raise PlanError(f"header= is True or False, not {self.header!r}. Use skip= for lines above the header")
        if self.skip is not None and (not isinstance(self.skip, int) or self.skip < 0):
            raise PlanError(f"skip= is a number of lines, not {self.skip!r}")
        if self.decimal not in (None, ".", ","):
            raise PlanError(f'decimal= is "." or ",", not {self.decimal!r}')
        for spelling in self.date_format.values() if isinstance(self.date_format, dict) else [self.date_format]:
            if not isinstance(spelling, str | None):
                raise PlanError(f'date_format= is text such as "%d/%m/%Y", or a dict of such, not {spelling!r}')
            if spelling is not None:
                reading_of(spelling)

    def _check_fields(self) -> None:
        if self.fields is not None:
            if not self.fields:
                raise PlanError("Delimited needs at least one field")
            require_flat(self.fields, "Delimited")
            self.fields.pick(self.date_format if isinstance(self.date_format, dict) else ())
        if self.positions is None:
            if self.width is not None:
                raise PlanError("width= goes with positions=")
        elif len(self.positions) != len(self.fields or ()):
            raise PlanError("positions= needs declared fields, and one position for each")
        elif not all(isinstance(at, int) and 0 <= at < (self.width or at + 1) for at in self.positions):
            raise PlanError(f"positions count from 0 and are less than width=, so they cannot be {self.positions}")
