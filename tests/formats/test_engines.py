"""Files on which DuckDB's and Spark's own readers go wrong or disagree, through whole flows on both engines."""

import bz2
import gzip
import json
import zipfile
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tests.formats.helpers import copy, save, trapped, tuples

LONG = "x" * 3_000_000

# Each file's content, its rows as two text fields, and its bad lines.
AWKWARD = {
    "bom.csv": ("\ufeffk,l\n", [("k", "l")], []),
    "crlf.csv": ("k,l\r\nm,n\r\n", [("k", "l"), ("m", "n")], []),
    "cr.csv": ("k,l\rm,n\r", [("k", "l"), ("m", "n")], []),
    "mixed.csv": ("k,l\nm,n\r\no,p\rq,r", [("k", "l"), ("m", "n"), ("o", "p"), ("q", "r")], []),
    "nothing.csv": ("", [], []),
    "empties.csv": ('k,\nl,""\n', [("k", None), ("l", "")], []),
    "quotes.csv": ('"x""y","two\r\nlines"\n', [('x"y', "two\r\nlines")], []),
    "widths.csv": ("k\nk,l\nk,l,m\ng,h,\n   \n", [("k", "l")], ["k", "k,l,m", "g,h,"]),
    "stray.csv": ('1,"x"y\n2,"open\n3,fine\n4, "z"\n', [("3", "fine"), ("4", ' "z"')], ['1,"x"y', '2,"open']),
    "bytes.csv": (b"k,\xff\nm,n\n", [("m", "n")], ["k,\\xff"]),
    "long.csv": (f"k,{LONG}\n", [("k", LONG)], []),
    "packed.csv.gz": (gzip.compress(b"k,gz\n"), [("k", "gz")], []),
    "packed.csv.bz2": (bz2.compress(b"k,bz2\n"), [("k", "bz2")], []),
    "packed.csv.zst": (pa.compress(b"k,zst\n", "zstd", asbytes=True), [("k", "zst")], []),
    "packed.csv.zstd": (pa.compress(b"k,zstd\n", "zstd", asbytes=True), [("k", "zstd")], []),
    "_x": ("k,underscore\n", [("k", "underscore")], []),
    ".x": ("k,dot\n", [("k", "dot")], []),
    "g[1].csv": ("k,brackets\n", [("k", "brackets")], []),
    "h{a}.csv": ("k,braces\n", [("k", "braces")], []),
    "a:b.csv": ("k,colon\n", [("k", "colon")], []),
    "k=1/in.csv": ("k,folder\n", [("k", "folder")], []),
}


def test_awkward_files(tmp_path, engine):
    paths = [str(save(tmp_path / "in" / name, content)) for name, (content, _, _) in AWKWARD.items()]
    save(tmp_path / "in/g1.csv", "k,decoy\n")
    scheme = tr.Delimited(["a", "b"], sep=",", header=False)
    copy(tr.read(paths, scheme, tmp_path / "bad.jsonl", path_field="file"), tmp_path / "out.parquet", engine)

    rows, bad = pq.read_table(tmp_path / "out.parquet").to_pylist(), trapped(tmp_path / "bad.jsonl")
    for path, (_, expected_rows, expected_bad) in zip(paths, AWKWARD.values(), strict=True):
        assert Counter((row["a"], row["b"]) for row in rows if row["file"] == path) == Counter(expected_rows), path
        assert sorted(line["raw"] for line in bad if line["file"] == path) == sorted(expected_bad), path


def test_encodings_and_formats_read_as_one(tmp_path, engine):
    with zipfile.ZipFile(tmp_path / "in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner/rows.csv", "a,b\nzip,é\n")
    taps = [
        tr.Tap(save(tmp_path / f"{name}.csv", f"a,b\n{name},{text}\n".encode(name)), tr.Delimited(encoding=name))
        for name, text in [("utf-16", "€"), ("cp1252", "€"), ("latin-1", "é\x80")]
    ]
    others = [save(tmp_path / "in.jsonl", '{"b": "é", "a": "json"}'), tmp_path / "in.zip/inner/rows.csv"]
    assert sorted(tuples(tr.read([*taps, *others]), engine)) == [
        ("cp1252", "€"),
        ("json", "é"),
        ("latin-1", "é\x80"),
        ("utf-16", "€"),
        ("zip", "é"),
    ]


def test_lines_and_their_offsets(tmp_path, engine):
    content = "\ufeffé\r\n\na\0b\rlast".encode()
    paths = [save(tmp_path / "a.txt", content), save(tmp_path / "b.txt.gz", gzip.compress(content))]
    assert Counter(tuples(tr.read(paths), engine)) == dict.fromkeys([(0, "é"), (7, ""), (8, "a\0b"), (12, "last")], 2)


def test_unquoted_tabs_keep_quotes_empty_cells_and_words_like_null(tmp_path, engine):
    good = [
        ("1", '"North reef', "NaN"),
        ("2", "sand flat", "Null"),
        ("3", 'ledge 6" deep', "null"),
        ("4", '"Old" pier', "None"),
        ("NA", "007", "7"),
        ("x", "y", None),
        ("x", None, None),
        (None, None, None),
    ]
    path = save(tmp_path / "in.tsv", "".join("\t".join(cell or "" for cell in row) + "\n" for row in good) + "x\ty\n")
    pipe = tr.read(path, tr.Delimited(["a", "b", "c"], sep="\t", header=False, quote=None), tmp_path / "bad.jsonl")
    copy(pipe.map(lambda row: row, pipe.fields), tmp_path / "out.jsonl", engine)
    assert Counter(tuple(row.values()) for row in trapped(tmp_path / "out.jsonl")) == Counter(good)
    assert [(bad["line"], bad["reason"]) for bad in trapped(tmp_path / "bad.jsonl")] == [(9, "2 fields, 3 expected")]


def test_a_late_null_marker(tmp_path, engine):
    path = save(tmp_path / "in.tsv", "Tide\t1999\n" * 30_000 + "Fog\t\\N\nA\\Nb\t2001\n")
    fields = {"title": str, "year": int}
    counts = tr.read(path, tr.Delimited(fields, null="\\N")).group_by("title", "year").agg(n=tr.count())
    assert set(tuples(counts, engine)) == {("Tide", 1999, 30_000), ("Fog", None, 1), ("A\\Nb", 2001, 1)}
    with pytest.raises(tr.RowError, match=r'line 30001: "\\N" in the field "year" is not int64'):
        tr.read(path, tr.Delimited(fields)).rows(engine)


def test_a_late_json_key(tmp_path, engine):
    path = save(tmp_path / "in.jsonl", '{"id":1}\n' * 90_000 + '{"id":2,"tag":"z"}\n')
    counts = tr.read(path, tr.JsonLines({"id": int, "tag": str})).group_by("tag").agg(n=tr.count())
    assert set(tuples(counts, engine)) == {(None, 90_000), ("z", 1)}
    with pytest.raises(tr.RowError, match='the key "tag" is not in the first rows'):
        tr.read(path).rows(engine)


def test_what_one_engine_writes_the_other_reads(tmp_path, engine):
    values = ["  pad ", "a,b", 'say "hi"', "ends\\", "two\nlines", "", None]
    moment = datetime(2024, 1, 2, 3, 4, 5)
    rows = [(number, value, moment) for number, value in enumerate(values)]
    table = tr.table(rows, {"n": int, "value": str, "at": datetime}).sort("n")
    names = ["out.csv", "out.tsv.gz", "out.jsonl.zst", "out.csv.bz2", "out.parquet"]
    tr.Flow("write", *(table.write(tmp_path / name) for name in names)).run(engine=engine)

    cells = ["  pad ", '"a,b"', '"say ""hi"""', "ends\\", '"two\nlines"', '""', ""]
    lines = [f"{number},{cell},2024-01-02 03:04:05\n" for number, cell in enumerate(cells)]
    assert (tmp_path / "out.csv").read_text() == "".join(["n,value,at\n", *lines])
    assert bz2.decompress((tmp_path / "out.csv.bz2").read_bytes()) == (tmp_path / "out.csv").read_bytes()
    assert pq.ParquetFile(tmp_path / "out.parquet").schema.column(2).physical_type == "INT64"
    taps = [tr.Tap(tmp_path / name, tr.JsonLines(table.fields) if "json" in name else None) for name in names]
    for reader in {engine, "local"}:
        assert Counter(tuples(tr.read(taps), reader)) == dict.fromkeys(rows, len(names))


def test_without_quoting_a_separator_in_a_value_fails_the_run(tmp_path, engine):
    with pytest.raises(tr.OutputError, match=r"'a\\tb' in the field \"value\""):
        copy(tr.table([{"value": "a\tb"}]), tmp_path / "out.tsv", engine, tr.Delimited(quote=None))
    assert not (tmp_path / "out.tsv").exists()


def test_every_row_is_accounted_for_whichever_fields_are_used(tmp_path, engine):
    path = save(tmp_path / "in.csv", "1,4\n2,four\n3\n4,6,9\n5,1\n")
    scheme = tr.Delimited({"id": int, "qty": int})
    result = copy(tr.read(path, scheme, tmp_path / "bad.jsonl").select("id").sort("id"), tmp_path / "out.csv", engine)
    assert (tmp_path / "out.csv").read_text() == "id\n1\n5\n"
    assert (list(result.read.values()), list(result.trapped.values())) == ([5], [3])
    assert sorted(
        (bad["file"], bad["line"], bad["offset"], bad["raw"], bad["reason"]) for bad in trapped(tmp_path / "bad.jsonl")
    ) == [
        (str(path), 2, 4, "2,four", '"four" in the field "qty" is not int64'),
        (str(path), 3, 11, "3", "1 field, 2 expected with sep=','"),
        (str(path), 4, 13, "4,6,9", "3 fields, 2 expected"),
    ]
    with pytest.raises(tr.RowError, match=r"in\.csv, line 2"):
        tr.read(path, scheme).select("id").rows(engine)


def test_a_damaged_file_fails_the_run_despite_a_trap(tmp_path, engine):
    whole = gzip.compress("".join(f"{number}\n" for number in range(1000)).encode())
    save(tmp_path / "in/a.gz", whole)
    for length in (len(whole) // 2, len(whole) - 4):
        save(tmp_path / "in/b.gz", whole[:length])
        with pytest.raises(tr.SourceError, match=r"b\.gz"):
            copy(tr.read(tmp_path / "in", tr.TextLine(), tmp_path / "bad.jsonl"), tmp_path / "out.txt", engine)


def test_published_parses_of_awkward_csv(data, engine):
    pipes, expected = [], []
    for path in sorted((data / "csv/csvs").iterdir()):
        rows = json.loads((data / f"csv/json/{path.stem}.json").read_text())
        expected += [(path.stem, list(row.values())) for row in rows]
        guessed = tr.read(path)
        assert list(guessed.fields) == list(rows[0])
        cells = tr.list_of(*(tr.col(name).cast(str) for name in guessed.fields))
        pipes.append(guessed.select(file=tr.lit(path.stem), cells=cells))
    assert len(pipes) == 11
    assert sorted(tuples(pipes[0].union(*pipes[1:]), engine)) == sorted(expected)


FIVE = {"first": str, "second": str, "third": str, "fourth": str, "fifth": int}


def test_cascading_quoted_text(data, tmp_path, engine):
    quoted = tr.read(data / "cascading/delimited.txt", tr.Delimited(FIVE, sep=",")).sort("fifth")
    copy(quoted, tmp_path / "out.csv", engine)
    rows = tuples(quoted, engine)
    assert tuples(tr.read(tmp_path / "out.csv").sort("fifth"), "local") == rows
    assert [row[1] for row in rows[2:5]] == ["bar,bar", 'bar",bar', 'bar"",bar']
    assert rows[5] == (None, "", "baz", None, 6)  # Cascading reads a quoted empty cell as null
    assert rows[9] == ("f", None, None, None, 10)
    assert [row[3] for row in rows[10:]] == [",bin", "bin,"]


def test_cascading_header_to_two_sinks(data, tmp_path, engine):
    rows = tr.read(data / "cascading/delimited-header.txt", tr.Delimited())
    tr.Flow("both", rows.write(tmp_path / "a.csv"), rows.write(tmp_path / "b.csv")).run(engine=engine)
    for name in ("a.csv", "b.csv"):
        header, *lines = (tmp_path / name).read_text().splitlines()
        assert (header, len(lines)) == ("first,second,third,fourth,fifth", 13)


def test_cascading_extra_field(data, engine):
    with pytest.raises(tr.RowError, match="line 7: 6 fields, 5 expected"):
        tr.read(data / "cascading/delimited-extra-field.txt", tr.Delimited(FIVE)).rows(engine)


def test_cascading_dates_in_a_log(data, engine):
    fields = dict.fromkeys(["ip", "client", "user", "date", "request", "code", "bytes", "referrer", "agent", "na"], str)
    scheme = tr.Delimited(fields | {"date": "instant", "code": int}, header=True, date_format="%d/%b/%Y:%H:%M:%S %z")
    rows = tr.read(data / "cascading/apache-clean.10.txt", scheme).sort("date").rows(engine)
    assert (len(rows), len(rows[0]), rows[0]["date"]) == (9, 10, datetime(2007, 9, 1, 0, 1, 17, tzinfo=UTC))


def test_cascading_partitions(data, tmp_path, engine):
    scheme = tr.Delimited({"num": int, "lower": str, "upper": str}, sep=" ")
    rows = tr.read(data / "cascading/lhs+rhs-cross-x2.txt", scheme).select("upper", "lower", "num")
    copy(rows, tmp_path / "out", engine, tr.Delimited(header=False), partition_by=["lower", "num"])
    for folder in ("lower=a/num=1", "lower=b/num=2"):
        lines = [line for part in (tmp_path / "out" / folder).iterdir() for line in part.read_text().splitlines()]
        assert list(map(len, lines)) == [1] * 6
    declared = tr.Delimited({"upper": str, "lower": str, "num": int}, header=False)
    back = Counter(tuples(tr.read(tmp_path / "out", declared), engine))
    assert (back.total(), back["A", "a", 1], back["B", "b", 2]) == (74, 2, 2)


def test_cascading_trap_with_no_operation(data, tmp_path, engine):
    scheme = tr.Delimited({"id": int, "name": str})
    copy(
        tr.read(data / "cascading/delimited-problematic.txt", scheme, tmp_path / "bad.jsonl"),
        tmp_path / "out.csv",
        engine,
    )
    assert (tmp_path / "out.csv").read_text() == "id,name\n1,a\n"
    assert [bad["raw"] for bad in trapped(tmp_path / "bad.jsonl")] == ["2"]
