"""Reads and writes each format and codec on Spark, beside PySpark's own readers and writers.

    python benchmarks/spark_formats.py [--rows N] [--runs N] [CASE ...]

Each side copies the Parquet file of `formats.py` into a folder, and then takes each field's maximum from what PySpark
wrote. bzip2 and SequenceFile, which PySpark reaches only row by row, get a tenth of the rows.
PySpark writes no text with zstd.
"""

import argparse
import json
import sys
from pathlib import Path

from formats import FIELDS

KINDS = ["tsv", "jsonl", "txt", "parquet", "avro", "tsv.gz", "tsv.bz2", "seq"]
CODECS = {"gz": "gzip", "bz2": "bzip2"}
AVRO = "org.apache.spark.sql.avro.AvroFileFormat"


def fields_of(kind):
    return {name: FIELDS[name] for name in {"txt": ["movie"], "seq": ["actor", "movie"]}.get(kind, FIELDS)}


def scheme_of(kind):
    import tailrace as tr

    fields, codec = fields_of(kind), CODECS.get(kind.partition(".")[2])
    schemes = {"jsonl": tr.JsonLines(fields), "txt": tr.TextLine("movie"), "seq": tr.SequenceFile(fields)}
    schemes |= {"parquet": tr.Parquet(), "avro": tr.Avro(codec="snappy")}
    return schemes.get(kind) or tr.Delimited(fields, sep="\t", header=True, quote=None, compression=codec)


def tailrace_write(kind, source, path):
    import tailrace as tr

    sink = tr.read(source).select(*fields_of(kind)).write(f"{path}/", scheme_of(kind), mode="replace")
    tr.Flow("write", sink).run("spark")


def tailrace_read(kind, path, engine="spark"):
    import tailrace as tr

    maxima = {name: tr.col(name).max() for name in fields_of(kind)}
    return list(tr.read(path, scheme_of(kind)).agg(rows=tr.count(), **maxima).rows(engine)[0].values())


def spark_format(kind):
    if kind.startswith("tsv"):
        return "csv", {"sep": "\t", "header": True, "compression": CODECS.get(kind.partition(".")[2], "none")}
    return {"jsonl": "json", "txt": "text", "avro": AVRO}.get(kind, kind), {}


def pyspark_write(kind, source, path):
    from peers import spark

    rows, (name, options) = spark().read.parquet(source).select(*fields_of(kind)), spark_format(kind)
    if kind == "seq":
        rows.rdd.map(tuple).saveAsSequenceFile(path, "org.apache.hadoop.io.compress.DefaultCodec")
    else:
        rows.write.save(path, name, **options)


def pyspark_read(kind, path):
    from peers import spark

    session, (name, options) = spark(), spark_format(kind)
    types = {str: "STRING", int: "LONG", float: "DOUBLE"}
    schema = ", ".join(f"{field} {types[held]}" for field, held in fields_of(kind).items())
    if kind == "seq":
        rows = session.sparkContext.sequenceFile(path).toDF(schema)
    else:
        rows = session.read.load(path, name, schema, **options)
    return list(rows.selectExpr("count(*)", *(f"max({field})" for field in fields_of(kind))).collect()[0])


def main():
    from timing import HERE, WORK, compare, python, report, time_once

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=KINDS)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    folder, tools = WORK / f"formats-{options.rows}", ("tailrace", "pyspark")
    time_once(python(HERE / "formats.py", "--make", folder, options.rows))
    written = {tool: folder / f"on-spark-{tool}" for tool in tools}

    def commands(verb, *arguments):
        return {tool: python(__file__, "--work", f"{tool}_{verb}", folder / tool, *arguments) for tool in tools}

    for kind in options.cases:
        source = folder / ("tenth.parquet" if kind in ("tsv.bz2", "seq") else "source.parquet")
        writers = {tool: [*command, written[tool]] for tool, command in commands("write", kind, source).items()}
        report(f"write {kind}", compare(writers, options.runs, written))
        report(f"read {kind}", compare(commands("read", kind, written["pyspark"]), options.runs))
        time_once(python(__file__, "--work", "tailrace_read", folder / "answer", kind, written["tailrace"], "local"))
        if len(answers := {(folder / name).read_text() for name in (*tools, "answer")}) > 1:
            sys.exit(f"{kind}: the results differ: {answers}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--work", function, answer, *arguments]:
            Path(answer).write_text(json.dumps(globals()[function](*arguments)))
        case _:
            main()
