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
    descriptors = [file for file in files if file.lower().endswith("/meta.xml")]
    if len(descriptors) > 1:
        raise tr.SourceError(f"{descriptors[0]} and {descriptors[1]} describe two archives; give one")
    if descriptors:
        return read_archive(descriptors[0], trap)
    tr.TextLine(encoding=encoding)  # refuses an unknown encoding
    for file in files:
        if text := tr.first_bytes(file).decode(encoding, errors="replace").lstrip("\ufeff"):
            return read_table(input, re.split(r"\r\n?|\n", text)[:LINES_TO_LOOK_AT], encoding, trap)
    raise tr.SourceError(f"{input} is empty")


def read_table(input: str, lines: list[str], encoding: str, trap: str) -> tr.Pipe:
    """A file with Darwin Core terms for a header, such as GBIF's simple download, or else Diveboard's export."""
    rows = [(number, sep, cells_of(line, sep)) for number, line in enumerate(lines) for sep in "\t,;|"]
    for number, sep, cells in rows:
        if fits_diveboard(cells) and folded(cells[DIVEBOARD["scientificName"]]) == "scientificname":
            return tr.read(input, diveboard(sep, len(cells), encoding, header_at=number), trap=trap)
        if NEEDED.issubset(columns := choose(cells)):
            names = [name.strip() for name in columns.values()]
            # GBIF does not quote, so a quote in one of its values is data.
            quote = None if sep == "\t" and '"' not in lines[number] else '"'
            scheme = tr.Delimited(names, sep=sep, header=True, quote=quote, null=None, encoding=encoding)
            return tr.read(input, scheme, trap=trap).rename(dict(zip(names, columns, strict=True)))
    has_other_header = any("scientificName" in choose(cells) for _, _, cells in rows)
    if not has_other_header and (fitting := [(sep, len(cells)) for _, sep, cells in rows if fits_diveboard(cells)]):
        sep, width = max(fitting, key=fitting.count)
        return tr.read(input, diveboard(sep, width, encoding), trap=trap)
    raise tr.SourceError(
        f"{input} has neither the {DIVEBOARD_WIDTH} columns of Diveboard's export, nor a header with "
        f"species or scientificName and countryCode or country. If it is not in {encoding}, give --encoding"
    )


def fits_diveboard(cells: list[str]) -> bool:
    """Some programs put a separator after the last cell too."""
    return len(cells) >= DIVEBOARD_WIDTH and cells[DIVEBOARD_WIDTH:] in ([], [""])


def diveboard(sep: str, width: int, encoding: str, header_at: int | None = None) -> tr.Delimited:
    return tr.Delimited(
        list(DIVEBOARD),
        positions=list(DIVEBOARD.values()),
        width=width,
        sep=sep,
        header=header_at is not None,
        skip=header_at,
        null=None,
        encoding=encoding,
    )


def cells_of(line: str, sep: str) -> list[str]:
    if sep == "\t" or len(line) > csv.field_size_limit():
        return [cell.strip('"') for cell in line.split(sep)]
    return next(csv.reader([line], delimiter=sep), [])
