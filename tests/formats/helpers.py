import json
from pathlib import Path

import pyarrow as pa

import tailrace as tr
from tailrace.schemes.source import Source


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def scan(paths, scheme=None, *, size=1 << 25, columns=None, **options):
    """A source's rows as tuples, and its bad lines, with no engine in between."""
    source = Source.declare(paths, scheme, **options)
    rows, bad = [], []
    for share in source.splits(source.files(), size):
        for item in source.read(share, list(source.fields) if columns is None else columns):
            if isinstance(item, tr.BadLine):
                bad.append(item)
            else:
                item.validate(full=True)
                rows += [tuple(row.values()) for row in item.to_pylist()]
    return rows, bad


def clean(paths, scheme=None, **options):
    rows, bad = scan(paths, scheme, **options)
    assert bad == []
    return rows


def fields(paths, scheme=None, **options):
    return str(Source.declare(paths, scheme, **options).fields)


def written(scheme, kinds, table):
    """The bytes that a scheme writes, and the scheme that reads them back."""
    writer, stream = scheme.for_writing(kinds), pa.BufferOutputStream()
    writer.write(stream, kinds, table.to_batches())
    return stream.getvalue().to_pybytes(), writer


def tuples(pipe, engine):
    return [tuple(row.values()) for row in pipe.rows(engine)]


def copy(pipe, path, engine, *arguments, **options):
    return tr.Flow("copy", pipe.write(path, *arguments, **options)).run(engine=engine)


def trapped(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()] if Path(path).exists() else []
