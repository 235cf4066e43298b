import json
from collections import Counter
from pathlib import Path


def tuples(pipe, engine):
    return [tuple(row.values()) for row in pipe.rows(engine)]


def bag(pipe, engine):
    """The rows, whatever their order."""
    return Counter(tuples(pipe, engine))


def trapped(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]
