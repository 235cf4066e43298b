"""Three layouts of occurrence records, each read into text fields with the same names. Those it lacks are left out."""

import csv
import re

import tailrace as tr
from tailrace.jobs.sealife.archives import read_archive
from tailrace.jobs.sealife.terms import NEEDED, choose, folded

DIVEBOARD_WIDTH = 49
DIVEBOARD = {
    "id": 0,
    "diverProfileUrl": 6,
    "diverName": 14,
    "eventDate": 18,
    "waterBody": 22,
    "country": 23,
    "locality": 25,
    "verbatimLocality": 26,
    "latitude": 32,
    "longitude": 33,
    "url": 39,
    "scientificName": 40,
}
LINES_TO_LOOK_AT = 30


def read_records(input: str, encoding: str, trap: str) -> tr.Pipe:
    files = tr.find_files(input)
    if not files:
        raise tr.SourceError(f"{input} holds no file")
    descriptors = [file for file in files if file.lower().endswith("/meta.xml")]
    if len(descriptors) > 1:
        raise tr.SourceError(f"{descriptors[0]} and {descriptors[1]} describe two archives; give one")
    return read_archive(descriptors[0], trap) if descriptors else table(input, files[0], encoding, trap)


def table(input: str, first_file: str, encoding: str, trap: str) -> tr.Pipe:
    """A file with Darwin Core terms for a header, such as GBIF's simple download, or else Diveboard's export."""
    tr.TextLine(encoding=encoding)  # refuses an unknown encoding
    text = tr.first_bytes(first_file).decode(encoding, errors="replace").lstrip("\ufeff")
    lines = re.split(r"\r\n?|\n", text, maxsplit=LINES_TO_LOOK_AT)[:LINES_TO_LOOK_AT]
    rows = [(number, sep, cells_of(line, sep)) for number, line in enumerate(lines) for sep in "\t,;|"]
    for number, sep, cells in rows:
        columns = choose(cells)
        if len(cells) == DIVEBOARD_WIDTH and folded(cells[DIVEBOARD["scientificName"]]) == "scientificname":
            return diveboard(input, sep, encoding, trap, skip=number)
        if NEEDED.issubset(columns):
            quote = (
                None if sep == "\t" and '"' not in lines[number] else '"'
            )  # GBIF leaves quotes in values as they are
            names = [name.strip() for name in columns.values()]
            scheme = tr.Delimited(names, sep=sep, header=True, quote=quote, null=None, encoding=encoding)
            return tr.read(input, scheme, trap=trap).rename(dict(zip(names, columns, strict=True)))
    widest = next((sep for _, sep, cells in rows if len(cells) == DIVEBOARD_WIDTH), None)
    if widest or not text.strip():
        return diveboard(input, widest or "\t", encoding, trap)
    raise tr.SourceError(
        f"{first_file} has neither the {DIVEBOARD_WIDTH} columns of Diveboard's export, nor a header with "
        f"species or scientificName and countryCode or country. If it is not in {encoding}, give --encoding"
    )


def diveboard(input: str, sep: str, encoding: str, trap: str, skip: int = 0) -> tr.Pipe:
    scheme = tr.Delimited(
        list(DIVEBOARD),
        positions=list(DIVEBOARD.values()),
        width=DIVEBOARD_WIDTH,
        sep=sep,
        skip=skip,
        null=None,
        encoding=encoding,
    )
    return tr.read(input, scheme, trap=trap)


def cells_of(line: str, sep: str) -> list[str]:
    if sep == "\t" or len(line) > csv.field_size_limit():
        return [cell.strip('"') for cell in line.split(sep)]
    return next(csv.reader([line], delimiter=sep), [])
