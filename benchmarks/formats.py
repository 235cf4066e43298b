"""Reads and writes each text format, codec and Parquet, beside Polars and DuckDB. Whole processes are timed.

    python benchmarks/formats.py [--rows N] [--runs N] [CASE ...]

Reading takes each field's maximum. Writing copies a Parquet file. A case such as `tsv.gz` or `write` picks some.
bzip2 is so slow that it gets a tenth of the rows.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

FIELDS = {"actor": str, "movie": str, "n": int, "score": float}
KINDS = ["tsv", "csv", "jsonl", "txt", "parquet", "tsv.gz", "tsv.zst", "tsv.bz2"]
WIDE, WANTED = 49, 12
SMALL_FILES = 5_000


def fields_of(path):
    if ".txt" in path:
        return {"line": str}
    return {f"c{4 * index}": str for index in range(WANTED)} if "wide" in path else FIELDS


def tailrace_read(path):
    import tailrace as tr

    fields = fields_of(path)
    schemes = {"jsonl": tr.JsonLines(fields), "txt": tr.TextLine("line"), "parquet": tr.Parquet()}
    kind = Path(path).name.split(".")[1]
    rows = tr.read(path, schemes.get(kind) or tr.Delimited(fields, sep="," if kind == "csv" else "\t"))
    return list(rows.agg(rows=tr.count(), **{name: tr.col(name).max() for name in fields}).rows()[0].values())


def polars_read(path):
    import polars as pl

    kind = Path(path).name.split(".")[1]
    rows = {
        "tsv": lambda: pl.scan_csv(path, separator="\t", quote_char=None),
        "csv": lambda: pl.scan_csv(path),
        "jsonl": lambda: pl.scan_ndjson(path),
        "txt": lambda: pl.scan_csv(path, separator="\x01", quote_char=None, has_header=False, new_columns=["line"]),
        "parquet": lambda: pl.scan_parquet(path),
    }[kind]()
    return list(rows.select(pl.len(), pl.col(*fields_of(path)).max()).collect(engine="streaming").row(0))


def duckdb_read(path):
    import duckdb

    rows = {
        "tsv": f"read_csv('{path}', delim='\t', quote='', header=true)",
        "txt": f"read_csv('{path}', delim='', quote='', header=false, columns={{'line': 'VARCHAR'}})",
    }.get(Path(path).name.split(".")[1], f"'{path}'")
    maxima = ", ".join(f"max({name})" for name in fields_of(path))
    return list(duckdb.sql(f"SELECT count(*), {maxima} FROM {rows}").fetchall()[0])


def tailrace_write(source, path):
    import tailrace as tr

    rows = tr.read(source)
    tr.Flow("write", (rows.select("movie") if ".txt" in path else rows).write(path, mode="replace")).run()


def polars_write(source, path):
    import polars as pl

    rows, (kind, *codec) = pl.scan_parquet(source), Path(path).name.split(".")[1:]
    if kind == "parquet":
        rows.sink_parquet(path, compression="snappy")
    elif kind == "jsonl":
        rows.sink_ndjson(path)
    elif kind == "txt":
        rows.select("movie").sink_csv(path, include_header=False, quote_style="never")
    else:
        compression = {"gz": "gzip", "zst": "zstd"}[codec[0]] if codec else "uncompressed"
        rows.sink_csv(path, separator="," if kind == "csv" else "\t", compression=compression)


def duckdb_write(source, path):
    import duckdb

    kind = Path(path).name.split(".")[1]
    options = {"tsv": "(FORMAT csv, DELIMITER '\t')", "txt": "(FORMAT csv, HEADER false, QUOTE '', DELIMITER '\t')"}
    duckdb.sql(f"COPY (SELECT {'movie' if kind == 'txt' else '*'} FROM '{source}') TO '{path}' {options.get(kind, '')}")


def by_bzip2(function):
    """Neither peer has bzip2, so their users pass through a plain file."""

    def run(*paths):
        import bz2

        plain = str(Path(paths[-1]).with_name("unpacked.tsv"))
        if len(paths) == 1:
            with bz2.open(paths[0]) as packed, open(plain, "wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            return function(plain)
        function(paths[0], plain)
        with open(plain, "rb") as unpacked, bz2.open(paths[1], "wb") as packed:
            return shutil.copyfileobj(unpacked, packed)

    return run


def work(tool, verb, answer, *paths):
    function = globals()[f"{tool}_{verb}"]
    result = (by_bzip2(function) if tool != "tailrace" and paths[-1].endswith(".bz2") else function)(*paths)
    Path(answer).write_text(json.dumps(result))


def source_of(kind, folder):
    return folder / ("tenth.parquet" if kind.endswith(".bz2") else "source.parquet")


def make_inputs(folder, rows):
    import duckdb

    if (folder / "done").exists():
        return
    (folder / "small").mkdir(parents=True, exist_ok=True)
    source = str(folder / "source.parquet")
    duckdb.sql(f"""COPY (SELECT 'Actor' || hash(i) % 999983 || ', ' || left(md5(i::TEXT), 6) AS actor,
        'The movie number ' || i // 20 AS movie, (hash(i) % 100000)::BIGINT AS n, hash(i, 1) % 10000 / 100 AS score
        FROM range({rows}) t(i)) TO '{source}'""")
    duckdb.sql(f"COPY (FROM '{source}' LIMIT {rows // 10}) TO '{folder}/tenth.parquet'")
    cells = (f"'v' || left(md5((i + {at})::TEXT), {at % 13}) AS c{at}" for at in range(WIDE))
    duckdb.sql(f"COPY (SELECT {', '.join(cells)} FROM range({rows // 8}) t(i)) TO '{folder}/wide.tsv' (DELIMITER '\t')")
    for kind in KINDS:
        work("duckdb", "write", folder / "answer", str(source_of(kind, folder)), str(folder / f"in.{kind}"))
    with open(folder / "in.csv") as lines:
        header = next(lines)
        for number in range(SMALL_FILES):
            (folder / f"small/{number}.csv").write_text(header + "".join(next(lines) for _ in range(20)))
    (folder / "done").touch()


def main():
    from timing import WORK, compare, python, report, time_once

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    folder, tools = WORK / f"formats-{options.rows}", ("tailrace", "polars", "duckdb")
    time_once(python(__file__, "--make", folder, options.rows))  # a child's peak memory starts from its parent's

    cases = [("read", kind, f"in.{kind}") for kind in KINDS]
    cases += [("read", "wide", "wide.tsv"), ("read", "small-files", "small/*.csv")]
    cases += [("write", kind, f"{{tool}}.{kind}") for kind in KINDS]
    for verb, kind, name in cases:
        if options.cases and not {verb, kind, f"{verb}-{kind}"} & set(options.cases):
            continue
        paths = {tool: str(folder / name.format(tool=tool)) for tool in tools}
        source = [source_of(kind, folder)] if verb == "write" else []
        commands = {tool: python(__file__, "--work", tool, verb, folder / tool, *source, paths[tool]) for tool in tools}
        timings = compare(commands, options.runs, paths if verb == "write" else None)
        for tool in tools if verb == "write" else ():
            time_once(python(__file__, "--work", "polars", "read", folder / tool, paths[tool]))
        answers = {tool: (folder / tool).read_text() for tool in tools}
        if len(set(answers.values())) > 1:
            sys.exit(f"{verb} {kind}: the results differ: {answers}")
        report(f"{verb} {kind}", timings)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--work", *arguments]:
            work(*arguments)
        case ["--make", folder, rows]:
            make_inputs(Path(folder), int(rows))
        case _:
            main()
