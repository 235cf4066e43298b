"""Settling what was not declared, from the first rows.

DuckDB's sniffer finds the separator and whether there is a header. It would also drop leading rows that do not fit
and read `1.10` or `0x1F` as it sees fit, so titles, quoting and types are judged here, by what the reader will do.
"""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import dropwhile, islice

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import PlanError, SourceError, listing
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.schemes.delimited.cells import Records, find_records, records
from tailrace.schemes.delimited.headers import are_years, has_numbers, may_be_labels
from tailrace.schemes.delimited.layout import MAX_TITLE_ROWS, Row, column_names, find_layout, leading_rows
from tailrace.schemes.delimited.quoting import Syntax
from tailrace.schemes.delimited.reading import stripped, syntax_of, well_formed
from tailrace.schemes.delimited.scheme import AUTO, Delimited
from tailrace.schemes.scheme import Split
from tailrace.schemes.text.arrays import text_array
from tailrace.schemes.text.blocks import NOT_TEXT, Block
from tailrace.schemes.text.guessing import fits, guess_date_format, guess_type, type_of_format
from tailrace.schemes.text.samples import MAX_COLUMNS, SAMPLE_BYTES, samples
from tailrace.storage.files import File, reading
from tailrace.storage.scratch import ScratchFolder

_SNIFFED_BYTES = 64 << 10


@frozen
class _Sniffed:
    sep: str
    header: bool


def settle_syntax(scheme: Delimited, files: Sequence[File]) -> Delimited:
    """Settle the separator and the quote."""
    if scheme.sep is not None and scheme.quote != AUTO:
        return scheme
    starts = [block for _, block in samples(files, scheme.encoding, scheme.skip or 0)]
    if scheme.sep is None:
        as_usual = not starts or _spells_fields(scheme, starts[0])
        scheme = scheme.replace(sep=scheme.usual_sep if as_usual else _sniff(scheme, starts[0]).sep)
    return _with_quote(scheme, starts)


def settle_fields(scheme: Delimited, files: Sequence[File]) -> Delimited:
    """Settle everything, the fields included."""
    starts = samples(files, scheme.encoding, scheme.skip or 0)
    if not starts:
        raise SourceError(f"{files[0].name} is empty, so there is nothing to take the fields from; declare them")
    file, sample = starts[0]
    declared = scheme.sep is not None and scheme.header is not None
    sniffed = _Sniffed(scheme.sep or "", bool(scheme.header)) if declared else _sniff(scheme, sample)
    scheme = _with_quote(scheme.replace(sep=sniffed.sep), [block for _, block in starts])
    rows = _rows(sample, syntax_of(scheme))
    if not rows:
        raise SourceError(f"{file.name} has no row to take the fields from; declare them")
    title = _title_length(rows) if scheme.skip is None and scheme.header is not False else 0
    if title and rows[title].cells[1].startswith(" ") and not _is_titled(sample, rows):
        title = 0  # one column of values such as `Smith, John`, which lack their quotes
    header = scheme.header
    if header is None:
        header = sniffed.header or title > 0 or _has_index_column(rows) or _has_numeric_header(file, rows)
    if not rows[title].decodable or "\0" in "".join(rows[title].cells):
        raise SourceError(f"cannot read the first row of {file.name}: {NOT_TEXT.format(scheme.encoding)}")
    width = len(rows[title].cells) if header else _usual_width(rows)
    if width > MAX_COLUMNS:
        raise SourceError(f"{file.name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    names = column_names(rows[title].cells if header else [""] * width)
    fields = t.Fields(dict.fromkeys(names, t.TEXT))
    scheme = scheme.replace(fields=fields, header=header, guessed=(*scheme.guessed, "fields"))
    return _with_types(scheme, [file for file, _ in starts])


def _spells_fields(scheme: Delimited, sample: Block) -> bool:
    """Whether the first line is just the declared names between the usual separator, which leaves nothing to sniff."""
    header = scheme.usual_sep.join(scheme.fields or ()).encode()
    return sample.data.startswith((header + b"\n", header + b"\r"))


def _records(sample: Block, syntax: Syntax) -> Records | None:
    """A sample that is a whole file has no record still open."""
    return find_records(sample, syntax, more=len(sample.data) >= SAMPLE_BYTES)[0]


def _rows(sample: Block, syntax: Syntax) -> list[Row]:
    found = _records(sample, syntax)
    return list(islice(leading_rows([found] if found else [], 0), 4 * MAX_TITLE_ROWS))


def _usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _sniff(scheme: Delimited, sample: Block) -> _Sniffed:
    sep = scheme.sep or ("\t" if _has_tabs(scheme, sample) else None)
    sniffed = _call_sniffer(scheme, sample, sep)
    if sep is not None:
        return sniffed
    rows = _rows(sample, Syntax(sniffed.sep.encode(), b'"', (scheme.comment or "").encode()))
    usual = _usual_width(rows)
    if usual == 1 or (len(rows[0].cells) == 1 and not _is_titled(sample, rows)):
        # One column, some of whose values may hold a separator.
        return _Sniffed(scheme.usual_sep, sniffed.header or (usual > 1 and sniffed.sep != scheme.usual_sep))
    always_spaced = sample.data.count(sniffed.sep.encode()) == sample.data.count(f"{sniffed.sep} ".encode())
    return _Sniffed(sniffed.sep + " " * always_spaced, sniffed.header)


def _has_tabs(scheme: Delimited, sample: Block) -> bool:
    """Commas are common in tab-separated values, as in `Bacon, Kevin`, and tabs are rare in comma-separated ones."""
    lines = filter(bytes.strip, sample.data[:_SNIFFED_BYTES].splitlines()[:MAX_TITLE_ROWS])
    tabbed = [b"\t" in re.sub(rb'"[^"]*"', b"", line) for line in lines]
    return any(tabbed) and (scheme.usual_sep == "\t" or all(tabbed))


def _call_sniffer(scheme: Delimited, sample: Block, sep: str | None) -> _Sniffed:
    import duckdb

    from tailrace.storage.database import borrowed

    text = sample.data[: sample.data.find(b"\n", _SNIFFED_BYTES) + 1 or None].decode(errors="replace")
    quote = '"' if scheme.quote == AUTO else scheme.quote or ""
    options = {"quote": quote, "escape": quote, "comment": "", "ignore_errors": True}
    options |= {"delim": sep} if sep else {}
    options |= {"nullstr": scheme.null} if scheme.null else {}
    lines = [line for line in re.split(r"[\r\n]+", text) if not (scheme.comment and line.startswith(scheme.comment))]
    if not sep:  # a title with no separator in it would make the sniffer prefer one column
        lines = list(dropwhile(lambda line: not re.search(r"[,;|\t]", line), lines)) or lines
    query = f"SELECT Delimiter, HasHeader FROM sniff_csv(?, {', '.join(f'{name} = ?' for name in options)})"
    with closing(ScratchFolder(tempfile.gettempdir())) as folder, borrowed() as connection:
        path = os.path.join(folder.path, "sample.csv")
        with open(path, "w", encoding="utf-8") as copy:
            copy.write("\n".join(lines))
        try:
            found, header = connection.execute(query, [path, *options.values()]).fetchall()[0]
        except duckdb.OperationalError as error:  # such as too little memory, which says nothing of the text
            cause = str(error).partition("\n")[0]
            raise SourceError(f"cannot guess the separator and header ({cause}). Give sep= and header=") from error
        except duckdb.Error:  # the reader will say what is wrong with each row
            found, header = scheme.usual_sep, True
    return _Sniffed(sep or found, header)


def _with_quote(scheme: Delimited, starts: Sequence[Block]) -> Delimited:
    if scheme.quote != AUTO:
        return scheme
    quoting = scheme.replace(quote='"')
    if scheme.sep != "\t":
        return quoting
    verdicts = {_is_quoted(sample, syntax_of(quoting)) for sample in starts if b'"' in sample.data}
    if False in verdicts:
        return scheme.replace(quote=None)
    return quoting if True in verdicts else scheme.replace(quote=None, guessed=(*scheme.guessed, "quote"))


def _is_quoted(sample: Block, syntax: Syntax) -> bool | None:
    """Whether tab-separated text is quoted as a spreadsheet does it, or None if nothing shows it either way."""
    if not re.search(rb'(?:\A|[\t\r\n])"', sample.data):
        return None
    found, unquoted = _records(sample, syntax), _records(sample, Syntax(syntax.sep, b"", syntax.comment))
    if not found or not unquoted or len(found.malformed):
        return False
    rows = [found.raw_cells(index) for index in range(len(found.starts)) if not found.is_blank(index)]
    quoted = [cell for row in rows for cell in row if cell.startswith(b'"')]
    if any(cell == b'""' or b'"' in cell[1:-1] for cell in quoted):
        return True
    if any(re.search(rb"[\t\r\n]", cell) for cell in quoted):  # two stray quotes may only seem to pair up
        return len(set(unquoted.widths[unquoted.starts < unquoted.ends].tolist())) > 1 or len(rows[0]) == 1
    if any(b'"' in cell and not cell.startswith(b'"') for row in rows for cell in row):
        return False
    # Nothing needed its quotes. Some programs quote whole rows or columns, and Excel quotes values with commas.
    lines = [rows[0], *zip(*rows[len(rows) > 1 :], strict=False)]
    wholly = any(any(line) and all(cell.startswith(b'"') for cell in line if cell) for line in lines)
    return wholly or all(b"," in cell for cell in quoted)


def _has_index_column(rows: Sequence[Row]) -> bool:
    """pandas gives its row numbers no name, which the sniffer takes for a row with a null."""
    return [row.cells[0] for row in rows[:3]] == ["", "0", "1"][: max(2, len(rows))]


def _has_numeric_header(file: File, rows: Sequence[Row]) -> bool:
    """Names that are numbers, as a pivot's may be, look like data to the sniffer."""
    first, *below = (row.cells for row in rows)
    if are_years(first, below):
        return True
    if may_be_labels(first, below):
        raise SourceError(
            f"the first row of {file.name} may be names or data: {listing(first)}. Declare header=True or header=False"
        )
    return False


def _is_titled(sample: Block, rows: Sequence[Row]) -> bool:
    """Whether there is more to show that the first row is a title than that it has one cell."""
    above = sample.data[: rows[_title_length(rows)].offset - sample.offset]
    return bool(above.strip()) and (has_numbers(rows[-1].cells) or len(above.splitlines()) > 1 or b"=" in above)


def _title_length(rows: Sequence[Row]) -> int:
    """How many rows come before the header, if they are too empty to be data and it is full of names."""
    width = _usual_width(rows[len(rows) // 2 :])
    plain = [row.cells for row in rows if not row.cells[0].startswith("#")]
    named_below = len(plain) > 1 and not has_numbers(plain[0]) and all(map(has_numbers, plain[1:]))
    for index, row in enumerate(rows[: MAX_TITLE_ROWS + 1] if width > 1 else []):
        alone = row.filled <= bool(row.cells[0].strip())
        prose = all(cell.startswith(" ") for cell in row.cells[1:])  # unlike the header `# id,name`
        remark = row.cells[0].startswith("#") and (len(row.cells) != width or (prose and named_below))
        sparse = 2 * row.filled <= width and (len(row.cells) < width or has_numbers(rows[-1].cells))
        if not (alone or remark or sparse) or (len(row.cells) == width and has_numbers(row.cells)):
            named = all(cell.strip() for cell in row.cells[1:]) and not has_numbers(row.cells)
            return index if named and len(row.cells) == width else 0
    return 0


def _with_types(scheme: Delimited, files: Sequence[File]) -> Delimited:
    fields = scheme.fields or t.Fields()
    formats = scheme.date_format if isinstance(scheme.date_format, dict) else {}
    fields.pick(formats)
    columns = _sample_columns(scheme, files)
    decimal = scheme.decimal or _decimal_mark(scheme, columns)
    kinds, formats = {}, dict(formats)
    for name, texts in columns.items():
        kinds[name] = guess_type(texts, decimal=decimal)
        if isinstance(scheme.date_format, str) and fits(texts, scheme.date_format):
            formats[name] = scheme.date_format
        elif name not in formats and kinds[name] == t.TEXT and (spelling := guess_date_format(texts, name)):
            formats[name] = spelling
    kinds |= {name: type_of_format(spelling) for name, spelling in formats.items()}
    return scheme.replace(fields=t.Fields(kinds), date_format=formats or None, decimal=decimal)


def _sample_columns(scheme: Delimited, files: Sequence[File]) -> dict[str, pa.Array]:
    pieces: dict[str, list[pa.Array]] = {name: [pa.nulls(0, pa.string())] for name in scheme.fields or ()}
    null = (scheme.null or "").encode()
    for file in files:
        with reading(file.name):
            for found in islice(records(Split(file), syntax_of(scheme), scheme.encoding, 4 * SAMPLE_BYTES), 1):
                layout = find_layout(scheme, file, [found])
                rows = well_formed(scheme, found, layout)[0]
                for name, position in zip(pieces, layout.positions, strict=True):
                    texts = rows.column(position, null, keep_empty=False)
                    pieces[name].append(stripped(texts, "", scheme.null) if scheme.strip else texts)
                    if _has_empty_text(rows, position):
                        pieces[name].append(text_array([""]))
    return {name: pa.concat_arrays(arrays) for name, arrays in pieces.items()}


def _has_empty_text(rows: Records, position: int) -> bool:
    """Whether a column has `""` among values without quotes. Where all have them, it may be a missing number."""
    if not rows.has_quotes:
        return False
    starts, ends = rows.bounds(position)
    quoted = rows.codes.take(starts) == rows.syntax.quote[0]
    return bool((quoted & (ends - starts == 2)).any() and (~quoted & (starts < ends)).any())


def _decimal_mark(scheme: Delimited, columns: dict[str, pa.Array]) -> str:
    """A comma, if semicolons separate the cells and a column has numbers with one that cannot group thousands."""
    if scheme.sep != ";" or any(guess_type(texts) == t.FLOAT64 for texts in columns.values()):
        return "."
    with_commas = {name: texts for name, texts in columns.items() if guess_type(texts, decimal=",") == t.FLOAT64}
    for texts in with_commas.values():
        if pc.match_substring_regex(texts, r"\A-?(?:[1-9]\d{0,2},\d{3}|\d+)\z").false_count:
            return ","
    if with_commas:
        name = next(iter(with_commas))
        raise PlanError(f'the commas in the field "{name}" may mark decimals or thousands. Declare decimal="," or "."')
    return "."
