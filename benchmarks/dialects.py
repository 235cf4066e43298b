"""Time files as people save them, with local spellings, loose types and bad lines, beside DuckDB told the same.

Usage: python benchmarks/dialects.py [--rows 10000000] [--runs 3] [CASE ...]

Each side converts the file to Parquet. A row has a number, a name, and the value that its case is about.
"""

import os
import sys
from typing import NamedTuple

from timing import WORK, chosen_options, compare, python, report

ROWS = """SELECT i AS id, 'name ' || hash(i) % 5000 AS name, (hash(i, 1) % 10000000) / 100 AS x,
    TIMESTAMP '2000-01-01' + to_seconds(i * 47) AS moment FROM range({rows}) r(i)"""
SQL_TYPES = {
    "int64": "BIGINT",
    "float64": "DOUBLE",
    "float32": "FLOAT",
    "text": "VARCHAR",
    "bytes": "VARCHAR",
    "instant": "TIMESTAMPTZ",
    "map<text, int64>": "MAP(VARCHAR, BIGINT)",
}


class Case(NamedTuple):
    ending: str
    written: str  # the value in the file, as SQL
    kind: str
    options: dict = {}  # noqa: RUF012
    duckdb_options: str = ""
    duckdb_value: str = "value"


def formatted(kind, format):
    option = f"{kind}format = '{format}'"
    return Case("csv", f"strftime(moment, '{format}')", kind, {"date_format": format}, option)


SOMETIMES_BAD = "if(id % 1000 = 7, 'n/a', id::VARCHAR)"
CASES = {
    "European times": formatted("timestamp", "%d.%m.%Y %H:%M:%S"),
    "American times": formatted("timestamp", "%m/%d/%Y %I:%M %p"),
    "European dates": formatted("date", "%d.%m.%Y"),
    "times with offsets": Case("csv", "strftime(moment, '%Y-%m-%dT%H:%M:%S+0200')", "instant"),
    "padded numbers": Case("csv", "lpad(x::VARCHAR, 12, ' ')", "float64"),
    "decimal commas": Case(
        "csv", "replace(x::VARCHAR, '.', ',')", "float64", {"decimal": ","}, "decimal_separator = ','"
    ),
    "rounded decimals": Case("csv", "(x / 7)::DECIMAL(12, 5)", "decimal(12,2)"),
    "float32": Case("csv", "x", "float32"),
    "Y and N": Case("csv", "if(id % 3 = 0, 'Y', 'N')", "bool"),
    "CSV with bad lines": Case("csv", SOMETIMES_BAD, "int64", {}, "store_rejects = true"),
    "maps": Case("jsonl", "MAP {'a' || id % 9: id, 'b': id % 7}", "map<text, int64>"),
    "objects as text": Case("jsonl", "{a: id, b: [name]}", "text"),
    "decimals in strings": Case("jsonl", "x::VARCHAR", "decimal(12,2)"),
    "whole floats": Case("jsonl", "id::DOUBLE", "int64"),
    "base64": Case("jsonl", "to_base64(encode(name || id))", "bytes", duckdb_value="from_base64(value)"),
    "JSON with bad lines": Case(
        "jsonl",
        """if(id % 1000 = 7, '"n/a"', id::VARCHAR)::JSON""",
        "int64",
        duckdb_options="ignore_errors = true",
    ),
}


def with_tailrace(case, source, output):
    import tailrace as tr

    fields = {"id": int, "name": str, "value": case.kind}
    scheme = tr.JsonLines(fields) if case.ending == "jsonl" else tr.Delimited(fields, sep=";", **case.options)
    tr.Flow("convert", tr.read(source, scheme, trap="trap.jsonl").write(output)).run()


def with_duckdb(case, source, output):
    import duckdb

    columns = f"columns = {{id: 'BIGINT', name: 'VARCHAR', value: '{SQL_TYPES.get(case.kind, case.kind)}'}}"
    reader, layout = ("read_json", "format = 'nd'") if case.ending == "jsonl" else ("read_csv", "sep = ';', header = 1")
    rows = f"{reader}('{source}', {', '.join(filter(None, [columns, layout, case.duckdb_options]))})"
    query = f"SELECT id, name, {case.duckdb_value} AS value FROM {rows} WHERE value IS NOT NULL"
    duckdb.execute(f"SET enable_progress_bar = false; COPY ({query}) TO '{output}'")


SIDES = {"tailrace": with_tailrace, "duckdb": with_duckdb}


def main():

    import duckdb

    options = chosen_options(__doc__)
    (folder := WORK / f"dialects-{options.rows}").mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    duckdb.execute("SET enable_progress_bar = false")
    for name in options.only or CASES:
        case = CASES[name]
        if not os.path.exists(source := f"{name}.{case.ending}"):
            query = f"SELECT id, name, {case.written} AS value FROM ({ROWS.format(rows=options.rows)})"
            duckdb.execute(f"COPY ({query}) TO '{source}' " + ("(SEP ';')" if case.ending == "csv" else ""))
        outputs = {side: f"{side}.parquet" for side in SIDES}
        commands = {side: python(__file__, "--run", side, name, source, outputs[side]) for side in SIDES}
        report(name, compare(commands, options.runs, outputs))
        ours, theirs = (
            duckdb.sql(f"SELECT count(*), sum(hash(id, name, value)) FROM '{output}'").fetchall()
            for output in outputs.values()
        )
        if ours != theirs:
            sys.exit(f"{name}: the rows differ")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--run", side, name, *paths]:
            SIDES[side](CASES[name], *paths)
        case _:
            main()
