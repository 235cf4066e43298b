"""Random schemas and records, and reading a file without an engine."""

import fastavro
import pyarrow as pa

from tailrace.plan.arrow import arrow_schema
from tailrace.schemes.source import Source

TEXTS = ["", "a", "reef", "é", "魚", "x" * 200, "tab\tand\nline"]
LONGS = [0, 1, -1, 63, 64, -64, -65, 127, 128, -112, -113, 2**31, 2**62, -(2**62), 2**63 - 1, -(2**63)]


def record(type_name="Row", /, **fields):
    """A field is given as its type, or as a tuple of its type and its other attributes."""
    described = [
        {"name": name, "type": kind[0], **kind[1]} if isinstance(kind, tuple) else {"name": name, "type": kind}
        for name, kind in fields.items()
    ]
    return {"type": "record", "name": type_name, "fields": described}


def logical(base, name, **attributes):
    return {"type": base, "logicalType": name, **attributes}


def array(items):
    return {"type": "array", "items": items}


def enum(name, *symbols, **attributes):
    return {"type": "enum", "name": name, "symbols": list(symbols), **attributes}


def save(path, schema, records, **options):
    with open(path, "wb") as file:
        fastavro.writer(file, schema, records, **options)
    return path


def load(path):
    with open(path, "rb") as file:
        return list(fastavro.reader(file))


def read(path, scheme=None, columns=None, split=1 << 30):
    """The rows and the bad lines, through the scheme alone."""
    source = Source.declare(path, scheme)
    columns = list(source.fields) if columns is None else columns
    rows, bad = [], []
    for share in source.splits(source.files(), split):
        for item in source.read(share, columns):
            if isinstance(item, pa.RecordBatch):
                item.validate(full=True)
                assert item.schema == arrow_schema(source.fields.pick(columns))
                rows += item.to_pylist(maps_as_pydicts="lossy")
            else:
                bad.append(item)
    return rows, bad


def rows_of(path, scheme=None, **options):
    rows, bad = read(path, scheme, **options)
    assert bad == []
    return rows


def write(path, scheme, fields, rows, batch_rows=None):
    """Through the scheme alone, in batches that are slices of one."""
    scheme = scheme.for_writing(fields)
    with pa.OSFile(str(path), "wb") as stream:
        scheme.write(stream, fields, pa.Table.from_pylist(rows, arrow_schema(fields)).to_batches(batch_rows))
    return path


def random_type(rng, depth=0):
    """An Avro type that reads as the values that fastavro gives, and a function that makes such a value."""
    name = f"T{rng.getrandbits(48)}"
    kind = rng.choice(["scalar"] * 3 + (["array", "map", "record", "optional"] if depth < 3 else []))
    if kind == "scalar":
        return rng.choice(
            [
                ("boolean", lambda: rng.random() < 0.5),
                ("int", lambda: rng.choice([0, -1, 300, 2**31 - 1, -(2**31)])),
                ("long", lambda: rng.choice(LONGS)),
                ("float", lambda: rng.choice([0.5, -3.25, float("inf")])),
                ("double", rng.random),
                ("string", lambda: rng.choice(TEXTS)),
                ("bytes", lambda: rng.randbytes(rng.randrange(4))),
                (enum(name, "B", "A", "C"), lambda: rng.choice("ABC")),
                ({"type": "fixed", "name": name, "size": 3}, lambda: rng.randbytes(3)),
            ]
        )
    if kind == "record":
        return random_record(rng, depth + 1)
    inner, make = random_type(rng, depth + 1)
    if kind == "array":
        return array(inner), lambda: [make() for _ in range(rng.randrange(4))]
    if kind == "map":
        return {"type": "map", "values": inner}, lambda: {key: make() for key in rng.sample(TEXTS, rng.randrange(3))}
    if isinstance(inner, list):
        return inner, make
    return rng.sample(["null", inner], 2), lambda: make() if rng.random() < 0.6 else None


def random_record(rng, depth=0):
    members = {f"f{place}": random_type(rng, depth) for place in range(rng.randint(1, 4))}
    schema = record(f"R{rng.getrandbits(48)}", **{name: kind for name, (kind, _) in members.items()})
    return schema, lambda: {name: make() for name, (_, make) in members.items()}
