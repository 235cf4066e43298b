"""Darwin Core Archives, whose meta.xml names each table's files, their syntax and their columns."""

import re
from xml.etree.ElementTree import Element, ParseError, fromstring

import tailrace as tr
from tailrace import col
from tailrace.jobs.sealife.terms import NEEDED, choose

OCCURRENCES = ("Occurrence", "DarwinCore", "DarwinRecord")  # how the row type ends, today and in older archives
LARGEST_DESCRIPTOR = 1 << 24


def read_archive(descriptor: str, trap: str) -> tr.Pipe:
    try:
        root = fromstring(tr.first_bytes(descriptor, LARGEST_DESCRIPTOR))
        return occurrences(root, descriptor.rpartition("/")[0], trap)
    except (ParseError, LookupError, ValueError) as error:
        raise tr.SourceError(f"cannot follow {descriptor}: {error}") from None


def occurrences(root: Element, folder: str, trap: str) -> tr.Pipe:
    """They are the core table, or else an extension of it: a survey keeps the place and date with its events."""
    core = root.find("{*}core")
    tables = [] if core is None else [core, *root.findall("{*}extension")]
    own = next((table for table in tables if table.get("rowType", "Occurrence").endswith(OCCURRENCES)), None)
    if core is None or own is None:
        raise ValueError("it describes no occurrences")
    terms = terms_of(own)
    inherited = {} if own is core else {term: field for term, field in terms_of(core).items() if term != "id"}
    chosen = choose(inherited | terms)
    if not NEEDED.issubset(chosen):
        raise ValueError("it needs a species or scientificName column, and a countryCode or country column")

    columns = {name: terms[term] for name, term in chosen.items() if term in terms}
    if len(columns) == len(chosen):
        return read_table(own, columns, folder, trap)
    from_core = {name: inherited[term] for name, term in chosen.items() if name not in columns}
    events = read_table(core, from_core | {"event": link(core, "id")}, folder, trap).distinct("event")
    records = read_table(own, columns | {"event": link(own, "coreid")}, folder, trap)
    return records.join(events, on="event", how="left").select(**{name: col(name).fill_null("") for name in chosen})


def terms_of(table: Element) -> dict[str, Element]:
    fields = {re.split("[/#:]", field.get("term", ""))[-1]: field for field in table.findall("{*}field")}
    return fields if (key := table.find("{*}id")) is None else {"id": key} | fields


def link(table: Element, tag: str) -> Element:
    if (column := table.find(f"{{*}}{tag}")) is None:
        raise ValueError(f"a table has no <{tag}> by which to link occurrences to their events")
    return column


def read_table(table: Element, columns: dict[str, Element], folder: str, trap: str) -> tr.Pipe:
    locations = [(location.text or "").strip() for location in table.findall("{*}files/{*}location")]
    if not locations or any(".." in re.split(r"[/\\]", location) or "://" in location for location in locations):
        raise ValueError("a table must name files inside the archive")
    positions = {name: int(column.attrib["index"]) for name, column in columns.items() if "index" in column.attrib}
    headings = int(table.get("ignoreHeaderLines") or 0)
    scheme = tr.Delimited(
        list(positions),
        positions=list(positions.values()),
        sep=table.get("fieldsTerminatedBy", ",").replace("\\t", "\t"),
        quote=table.get("fieldsEnclosedBy", '"'),
        header=headings > 0,
        skip=max(headings - 1, 0),
        null=None,
        encoding=table.get("encoding", "utf-8"),
    )
    rows = tr.read([tr.Tap(f"{folder}/{location}", scheme) for location in locations], trap=trap)
    for name, column in columns.items():
        default = column.get("default", "")
        if name not in positions:
            rows = rows.assign(**{name: tr.lit(default)})
        elif default:
            rows = rows.assign(**{name: col(name).replace({"": default})})
    return rows
