"""Writing and looking at small outputs."""

import os
from pathlib import Path

import tailrace as tr


def numbers(*values):
    return tr.table([(value,) for value in values], {"n": int})


def days(**values):
    """`days(a=[1, 2])` has the rows (1, "a") and (2, "a")."""
    return tr.table([(n, day) for day, ns in values.items() for n in ns], {"n": int, "day": str})


def write(pipe, path, engine="local", **options):
    return tr.Flow("write", pipe.write(str(path), **options)).run(engine=engine)


def held(path):
    """The values of `n` at a path, sorted."""
    return sorted(int(row["n"]) for row in tr.read(str(path)).rows(engine="local"))


def tree(folder):
    """Every name below a folder, with each file's bytes."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in Path(folder).rglob("*")
    }


def leftovers(folder):
    return [name for name in tree(folder) if "staging" in name or os.path.basename(name) == "_UNFINISHED"]
