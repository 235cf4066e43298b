"""Three layouts of occurrence records, each read into text fields with the same names. Those it lacks are left out."""

import csv
import re
from collections.abc import Iterable
from xml.etree import ElementTree

import tailrace as tr
from tailrace import col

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
# The Darwin Core terms that can fill each field, the best first.
TERMS = {
    "id": ("gbifID", "id", "occurrenceID"),
    "diverProfileUrl": ("diverProfileUrl", "recordedByID"),
    "diverName": ("diverName", "recordedBy", "collector"),
    "eventDate": ("eventDate", "earliestDateCollected"),
    "waterBody": ("waterBody",),
    "country": ("countryCode", "country"),
    "locality": ("locality",),
    "verbatimLocality": ("verbatimLocality",),
    "latitude": ("decimalLatitude", "latitude"),
    "longitude": ("decimalLongitude", "longitude"),
    "url": ("url", "references", "source"),
    "scientificName": ("species", "scientificName"),
    "status": ("occurrenceStatus",),
}
NEEDED = {"scientificName", "country"}
LINES_TO_LOOK_AT = 30


def read_records(input: str, encoding: str, trap: str) -> tr.Pipe:
    files = tr.find_files(input)
    if not files:
        raise tr.SourceError(f"{input} holds no file")
    if descriptors := [file for file in files if file.lower().endswith("/meta.xml")]:
        return archive(descriptors, trap)
    return table(input, files[0], encoding, trap)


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


def archive(descriptors: list[str], trap: str) -> tr.Pipe:
    """A Darwin Core Archive, whose meta.xml names the file of occurrences, its syntax and its columns."""
    descriptor, *others = descriptors
    if others:
        raise tr.SourceError(f"{descriptor} and {others[0]} are two archives; give one")
    try:
        return described(occurrences(ElementTree.fromstring(tr.first_bytes(descriptor, 1 << 24))), descriptor, trap)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise tr.SourceError(f"cannot follow {descriptor}: {error}") from None


def occurrences(root: ElementTree.Element) -> ElementTree.Element:
    core = root.find("{*}core")
    if core is None or not core.get("rowType", "Occurrence").endswith(("Occurrence", "DarwinCore", "DarwinRecord")):
        raise ValueError("its core does not hold occurrences. Download the data set's occurrences from GBIF")
    return core


def described(core: ElementTree.Element, descriptor: str, trap: str) -> tr.Pipe:
    terms = {"id": element for element in core.findall("{*}id")}
    terms |= {re.split("[/#:]", field.get("term", ""))[-1]: field for field in core.findall("{*}field")}
    chosen = {name: terms[term] for name, term in choose(terms).items()}
    if not NEEDED.issubset(chosen):
        raise ValueError("it needs a species or scientificName column, and a countryCode or country column")
    positions = {name: int(field.attrib["index"]) for name, field in chosen.items() if "index" in field.attrib}
    headings = int(core.get("ignoreHeaderLines") or 0)
    scheme = tr.Delimited(
        list(positions),
        positions=list(positions.values()),
        sep=core.get("fieldsTerminatedBy", ",").replace("\\t", "\t"),
        quote=core.get("fieldsEnclosedBy", '"'),
        header=headings > 0,
        skip=max(headings - 1, 0),
        null=None,
        encoding=core.get("encoding", "utf-8"),
    )
    folder = descriptor.rpartition("/")[0]
    locations = [(location.text or "").strip() for location in core.findall("{*}files/{*}location")]
    if not locations or any(".." in re.split(r"[/\\]", location) or "://" in location for location in locations):
        raise ValueError("its core must name files inside the archive")
    records = tr.read([tr.Tap(f"{folder}/{location}", scheme) for location in locations], trap=trap)
    for name, field in chosen.items():
        if default := field.get("default"):
            stored = col(name).null_if("") if name in positions else tr.lit(None, str)
            records = records.assign(**{name: stored.fill_null(default)})
        elif name not in positions:
            records = records.assign(**{name: tr.lit("")})
    return records


def choose(available: Iterable[str]) -> dict[str, str]:
    """For each field that can be filled, the best of the available terms, as they spell it."""
    spellings = {folded(term): term for term in available}
    found = {name: [spellings[folded(t)] for t in terms if folded(t) in spellings] for name, terms in TERMS.items()}
    return {name: terms[0] for name, terms in found.items() if terms}


def folded(term: str) -> str:
    return re.sub(r"[\s_]", "", term).lower()


def cells_of(line: str, sep: str) -> list[str]:
    if sep == "\t" or len(line) > csv.field_size_limit():
        return [cell.strip('"') for cell in line.split(sep)]
    return next(csv.reader([line], delimiter=sep), [])
