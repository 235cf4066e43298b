"""Where DuckDB reads or writes a file itself, the result is the scheme's own."""

import random
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.local import native_reading, native_writing, session
from tailrace.plan.arrow import type_of
from tailrace.schemes.parquet import scheme as parquet
from tailrace.storage.listing import list_files
from tailrace.storage.partitions import NULL_VALUE, folder_name
from tests.formats.helpers import clean, save, tuples

MOMENT = datetime(2024, 2, 29, 1, 2, 3)
PLAIN = [
    pa.array([True]),
    pa.array([1], pa.int32()),
    pa.array([1]),
    pa.array([0.5], pa.float32()),
    pa.array([0.5]),
    pa.array(["é"]),
    pa.array(["é"], pa.large_string()),
    pa.array(["é"]).dictionary_encode(),
    pa.array([b"\xff"]),
    pa.array([b"\xff\0"], pa.binary(2)),
    pa.array([date(2024, 2, 29)]),
    pa.array([MOMENT]),
    pa.array([MOMENT.replace(tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo")),
    pa.array([Decimal("1.50")], pa.decimal128(5, 2)),
    pa.array([Decimal("1.50")], pa.decimal128(38, 2)),
    pa.array([[1, None]]),
    pa.array([{"a": [{"b": "x"}], "c": 1}]),
    pa.array([[("k", [1])]], pa.map_(pa.string(), pa.list_(pa.int64()))),
    pa.array([-128], pa.int8()),
    pa.array([2**16 - 1], pa.uint16()),
    pa.array([2**32 - 1], pa.uint32()),
    pa.array([2**64 - 1], pa.uint64()),
    *(pa.array([MOMENT], pa.timestamp(unit, zone)) for unit in ("s", "ms", "ns") for zone in (None, "Asia/Tokyo")),
    pa.array([datetime(1969, 12, 31, 23, 59, 59, 999_999)], pa.timestamp("ns")),
    pa.array([None], pa.timestamp("ns")),
    pa.array([[MOMENT]], pa.list_(pa.timestamp("ms"))),
]
OTHERS = [
    pa.array([None]),
    pa.array([0.5], pa.float16()),
    pa.array([time(1, 2)]),
    pa.array([[MOMENT]], pa.list_(pa.timestamp("ns"))),
    pa.array([timedelta(1)]),
    pa.array([{"a": [timedelta(1)]}]),
    pa.array([{"a": 1, "A": 2}]),
    pa.array([[1]], pa.list_(pa.uint8())),
]


@pytest.mark.parametrize("store_schema", [True, False])
def test_footers_give_the_fields_and_rows_that_pyarrow_does(tmp_path, store_schema):
    for number, values in enumerate(PLAIN):
        table = pa.table({"before": [1], "value": values, "after": ["z"]})
        pq.write_table(table, path := tmp_path / f"{number}.parquet", store_schema=store_schema)
        [file] = list_files(str(path))
        assert parquet._plain_fields(file) == parquet._any_fields(file), values.type
        assert tr.read(path).rows() == table.to_pylist(maps_as_pydicts="strict")


@pytest.mark.parametrize("values", OTHERS, ids=lambda values: str(values.type))
def test_other_types_are_left_to_pyarrow(tmp_path, values):
    pq.write_table(pa.table({"value": values, "after": ["z"]}), path := tmp_path / "file.parquet")
    assert parquet._plain_fields(*list_files(str(path))) is None


@pytest.fixture
def without_the_scheme(monkeypatch):
    """Gives a pipe's rows, which the scheme's reader may have no part in."""

    def rows(pipe):
        with monkeypatch.context() as patch:
            patch.setattr(tr.Parquet, "read", None)
            return [tuple(row.values()) for row in pipe.rows()]

    return rows


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)], ids=str)
def test_uuids_are_bytes_and_compare_as_such(tmp_path, without_the_scheme, kind):
    ids = sorted(random.Random(seed).randbytes(16) for seed in range(12))
    pq.write_table(pa.table({"id": pa.array([*ids, None], kind)}), path := tmp_path / "in.parquet", row_group_size=3)
    rows, expected = tr.read(path), [(each,) for each in ids]
    assert without_the_scheme(rows) == clean(path) == [*expected, (None,)]
    for place, wanted in enumerate(ids):
        assert without_the_scheme(rows.filter(col("id") == wanted)) == [(wanted,)]
        assert without_the_scheme(rows.filter(col("id") >= wanted[:2])) == expected[place:]
    assert without_the_scheme(rows.agg(least=col("id").min(), most=col("id").max())) == [(ids[0], ids[-1])]


def test_int96_times_and_declared_wider_numbers(tmp_path, without_the_scheme):
    table = pa.table(
        {
            "at": [datetime.min, datetime(1969, 1, 1, 0, 0, 0, 1), datetime.max, None],
            "fine": pa.array([-1, 1999, 0, None], pa.timestamp("ns", "UTC")),
            "n": pa.array([-1, 0, 1, None], pa.int16()),
            "x": pa.array([0.1, 0, 1e30, None], pa.float32()),
        }
    )
    pq.write_table(table, path := tmp_path / "in.parquet", use_deprecated_int96_timestamps=True)
    for scheme in (None, tr.Parquet({"n": int, "x": float})):
        assert without_the_scheme(tr.read(path, scheme)) == clean(path, scheme)


@pytest.mark.parametrize(
    ("values", "int96", "cause"),
    [
        (pa.array([0, 1001], pa.timestamp("ns")), False, "without loss"),
        (pa.array([0, -1], pa.timestamp("ns", "UTC")), False, "without loss"),
        (pa.array([0, 2**63 - 1], pa.timestamp("ns")), False, "without loss"),
        (pa.array([0, 2**58], pa.timestamp("us")), True, "outside the years"),
        (pa.array([0, 2**48], pa.timestamp("ms")), False, "outside the years"),
    ],
)
def test_a_time_that_a_cast_would_change_is_refused(tmp_path, values, int96, cause):
    pq.write_table(pa.table({"odd": values}), path := tmp_path / "in.parquet", use_deprecated_int96_timestamps=int96)
    for pipe in (tr.read(path), tr.read(path).filter(col("odd").dt.year() == 1970).agg(rows=tr.count())):
        with pytest.raises(tr.SourceError, match=f'"odd" of .*in.parquet .*{cause}'):
            pipe.rows()


def test_fields_from_paths_belong_to_their_files(tmp_path, without_the_scheme):
    pools = {
        "text": (str, ["", "a'b", "é/%", "\0", NULL_VALUE]),
        "n": (int, ["-1", "007"]),
        "day": (date, ["0001-01-01", "2024-02-29"]),
        "price": ("decimal(5,2)", ["1.5", "-1e1"]),
        "small": ("int32", ["-2147483648", " +1"]),
        "share": (float, ["1.", "-.5e-7", "+INF"]),
        "narrow": ("float32", ["0.1", "1e-45"]),
        "flag": (bool, ["Y", "false"]),
        "raw": (bytes, ["", "é"]),
        "moment": (datetime, ["2024-2-9", "0001-01-01T00:00:00.000001"]),
        "instant": ("instant", ["2024-02-29 01:02:03+09:00", "2024-02-29"]),
    }
    for seed in range(25):
        chance, root = random.Random(seed), tmp_path / str(seed)
        names = chance.sample(list(pools), 2)
        for number in range(6):
            folders = [folder_name(name, chance.choice([None, *pools[name][1]])) for name in names]
            table = pa.table({"v": pa.array([number] * chance.randrange(3), pa.int64())})
            pq.write_table(table, save(root.joinpath(*folders, f"{number}.parquet"), b""))
        options = {"partitions": {name: pools[name][0] for name in names}, "path_field": "file"}
        expected, rows = clean(root, **options), tr.read(root, **options)
        assert without_the_scheme(rows) == expected, seed
        for place, name in enumerate(rows.fields):
            wanted = expected[-1][place]
            found = rows.filter((col(name).is_null() if wanted is None else col(name) == wanted) | (col("v") == 0))
            assert without_the_scheme(found) == [row for row in expected if row[place] == wanted or row[0] == 0]


def test_files_of_two_writers_and_with_fields_that_came_later(tmp_path, without_the_scheme):
    duckdb.sql("SELECT 1::BIGINT AS n, ['a'] AS s, DATE '2024-02-29' AS day").to_parquet(str(tmp_path / "a.parquet"))
    pq.write_table(pa.table({"new": [0.5], "day": [date.max], "s": [["b"]], "n": [2]}), tmp_path / "b.parquet")
    rows = tr.read(tmp_path, tr.Parquet({"day": date, "n": int, "s": "list<text>"}))
    assert without_the_scheme(rows) == [(date(2024, 2, 29), 1, ["a"]), (date.max, 2, ["b"])]


def test_files_that_differ_give_the_schemes_rows_or_its_error(tmp_path):
    pools = [
        [pa.array([1], pa.int8()), pa.array([300], pa.int16()), pa.array([2**20], pa.int32()), pa.array([2**40])],
        [pa.array([value], pa.timestamp(unit)) for unit in ("ms", "us", "ns") for value in (1000, 2**60 + 1)],
        [pa.array([Decimal("1.5")]), pa.array([Decimal("1.25")]), pa.array([0.1]), pa.array(["1"])],
        [pa.array([{"a": 1}]), pa.array([{"A": 2}]), pa.array([{"a": 3, "b": 4}])],
    ]

    def outcome(read, *arguments):
        try:
            return read(*arguments)
        except tr.TailraceError as error:
            return type(error)

    for seed in range(150):
        chance = random.Random(seed)
        pool = chance.choice(pools)
        for file in "ab":
            names = chance.choice(["x", "xy", "xy", "yx", "yx", "Xy", "Xx", "xyz"])
            table = pa.table({name: chance.choice(pool[:2] if seed % 2 else pool) for name in names})
            pq.write_table(table, tmp_path / f"{file}.parquet")
        for scheme in (None, tr.Parquet({"x": type_of(pool[0].type, "x")})):
            found = outcome(lambda scheme: tuples(tr.read(tmp_path, scheme), "local"), scheme)
            assert found == outcome(clean, tmp_path, scheme), seed


def test_a_field_may_be_called_file_index(tmp_path):
    for number in range(2):
        pq.write_table(pa.table({"File_Index": [1 - number]}), save(tmp_path / f"k={number}/a.parquet", b""))
    assert tr.read(tmp_path).rows() == [{"File_Index": 1, "k": 0}, {"File_Index": 0, "k": 1}]


def test_small_texts_are_read_as_the_scheme_reads_them(tmp_path, monkeypatch):
    pieces = ["a", "é", "'", "\0", " ", "\n", "\n", "\r", "\r\n", "\ufeff", "\x85", "\u2028", "\f"]
    for seed in range(60):
        chance = random.Random(seed)
        for name in "abc":
            (tmp_path / f"{name}.txt").write_bytes("".join(chance.choices(pieces, k=chance.randrange(7))).encode())
        results = []
        for size in (0, 1000):
            monkeypatch.setattr(native_reading, "SMALL_TEXT_BYTES", size)
            results.append(tr.read(tmp_path, tr.TextLine("line")).rows())
        assert results[0] == results[1], seed


def through_duckdb(pipe):
    """A plain copy is always written by its scheme."""
    return pipe.filter(tr.lit(True))


def test_delimited_files_are_written_as_the_scheme_writes_them(tmp_path, monkeypatch):
    texts = ["a", "é", '"', ",", "\t", ";", "|", "\n", "\r", "#", " ", "\ufeff", "\\", "\0"]
    others = {int: [-1, 2**63 - 1], "int32": [7], bool: [True, False], date: [date(1, 1, 1), date(2024, 2, 29)]}
    for seed in range(60):
        chance = random.Random(seed)
        pools = others | {str: ["".join(chance.choices(texts, k=chance.randrange(3))) for _ in range(20)]}
        fields = {name: chance.choice([str, str, *pools]) for name in "abé"[: chance.randint(1, 3)]}
        rows = [[chance.choice([None, *pools[kind]]) for kind in fields.values()] for _ in range(chance.randrange(9))]
        options = {
            "sep": chance.choice(",\t;|"),
            "header": chance.random() < 0.5,
            "quote": chance.choice(["auto", '"']),
        }
        pipe = through_duckdb(tr.table(list(map(tuple, rows)), fields))
        flow = tr.Flow("write", pipe.write(path := tmp_path / "out.csv", tr.Delimited(**options)))
        with monkeypatch.context() as patch:
            patch.setattr(tr.Delimited, "write", None)
            flow.run()
        native = path.read_bytes()
        with monkeypatch.context() as patch:
            patch.setattr(session, "native_write", lambda *_: None)
            flow.run()
        assert native == path.read_bytes(), seed


@pytest.mark.parametrize("file", ["out.parquet", "out.csv", "out.tsv"])
def test_any_field_name_is_written_as_it_is(tmp_path, monkeypatch, file):
    pieces = [*"aAé1 .-#,;'?$*{}%:\\\t", '"', "--", "/*", '" FROM x; --', "column0", "c_1"]
    for seed in range(60):
        chance, path = random.Random(seed), tmp_path / file
        names = list({"".join(chance.choices(pieces, k=chance.randint(1, 3))): None for _ in range(3)})
        pipe = through_duckdb(tr.table({name: [number] for number, name in enumerate(names)}))
        flow = tr.Flow("write", pipe.write(path))
        results = []
        for writer in (native_writing.native_write, lambda *_: None):
            monkeypatch.setattr(session, "native_write", writer)
            flow.run()
            results.append(pq.ParquetFile(path).read().to_pylist() if file == "out.parquet" else path.read_bytes())
        assert results[0] == results[1], names


def test_what_duckdb_does_alone_loads_no_other_library(tmp_path):
    (tmp_path / "in.txt").write_text("one two\nTwo\n")
    duckdb.sql("SELECT 'two' AS word").to_parquet(str(tmp_path / "words.parquet"))
    duckdb.execute(f"COPY (SELECT 1 AS id, unnest([7, 8]) AS n) TO '{tmp_path}/lake' (FORMAT parquet, PARTITION_BY n)")
    program = """
import sys, tailrace as tr
words = tr.read("in.txt").match_rows(tr.col("line").str.lower(), "[a-z]+", into="word")
counts = words.group_by("word").agg(n=tr.count()).join(tr.read("words.parquet"), on="word")
tr.Flow("count", counts.write("out.tsv"), counts.rename({"n": "how often"}).write("out.parquet")).run()
tr.Flow("pick", tr.read("lake").filter(tr.col("n") > 7).write("picked.csv")).run()
print({"numpy", "pyarrow", "llvmlite"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (done.stdout, (tmp_path / "out.tsv").read_text()) == ("set()\n", "word\tn\ntwo\t2\n")
    assert (tmp_path / "picked.csv").read_text() == "id,n\n1,8\n"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("'infinity'::TIMESTAMP", "outside the years"),
        ("'-infinity'::TIMESTAMPTZ", "outside the years"),
        ("DATE '10000-01-01'", "outside the years"),
        ("[{'day': DATE '0001-01-01' - 1}]", "outside the years"),
        ("MAP {'a': 'infinity'::DATE}", "outside the years"),
        ("TIME '24:00:00'", "without loss"),
        ("INTERVAL 1 DAY", "an interval"),
    ],
)
def test_a_time_that_no_type_holds_is_refused_and_can_be_read_around(tmp_path, engine, value, cause):
    duckdb.sql(f"SELECT 1 AS n, {value} AS odd").to_parquet(path := str(tmp_path / "in.parquet"))
    with pytest.raises(tr.SourceError, match=f'"odd" of .*in.parquet .*{cause}'):
        tr.Flow("copy", tr.read(path).write(tmp_path / "out.parquet")).run(engine)
    assert tr.read(path, tr.Parquet({"n": "int32"})).rows(engine) == [{"n": 1}]


BROKEN_TEXT = pa.array([b"a", b"\xff"]).view(pa.string())


@pytest.mark.parametrize("other", [pa.int64(), pa.float16()], ids=["plain", "not plain"])
@pytest.mark.parametrize(
    "text",
    [BROKEN_TEXT, pa.ListArray.from_arrays([0, 0, 2], BROKEN_TEXT), pa.StructArray.from_arrays([BROKEN_TEXT], ["a"])],
    ids=["text", "list", "record"],
)
def test_text_that_is_not_utf8_is_refused_and_the_old_output_kept(tmp_path, engine, text, other):
    table = pa.table({"other": pa.array([0, 0]).cast(other), "odd": text})
    pq.write_table(table, tmp_path / "in.parquet")
    tr.Flow("old", tr.table({"n": [1]}).write(output := tmp_path / "out.parquet")).run()
    with pytest.raises(tr.SourceError, match="UTF8"):
        tr.Flow("copy", tr.read(tmp_path / "in.parquet").write(output)).run(engine)
    assert tr.read(output).rows() == [{"n": 1}]
    with pytest.raises(tr.PlanError, match=r'"odd" holds an invalid value: .*UTF8'):
        tr.table(table)


def test_the_first_and_last_moments_are_held_and_no_others(tmp_path):
    ends = pa.table({"day": [date.min, date.max, None], "at": [datetime.min, datetime.max, None]})
    pq.write_table(ends, tmp_path / "in.parquet")
    assert parquet._plain_fields(*list_files(str(tmp_path / "in.parquet")))
    assert tr.read(tmp_path / "in.parquet").rows() == tr.table(ends).rows() == ends.to_pylist()
    with pytest.raises(tr.PlanError, match="outside the years"):
        tr.table(pa.table({"day": pa.array([2_932_897], pa.date32())}))
    schema = {
        "type": "record",
        "name": "r",
        "fields": [{"name": "day", "type": {"type": "int", "logicalType": "date"}}],
    }
    with open(tmp_path / "in.avro", "wb") as file:
        fastavro.writer(file, schema, [{"day": -719_163}])
    with pytest.raises(tr.SourceError, match="outside the years"):
        tr.read(tmp_path / "in.avro").rows()


def test_the_file_at_fault_is_named(tmp_path):
    for name in ("a", "b"):
        pq.write_table(pa.table({"v": list(map(str, range(500)))}), path := tmp_path / f"{name}.parquet")
    path.write_bytes(b"PAR1" + b"\xff" * 99 + path.read_bytes()[103:])
    with pytest.raises(tr.SourceError, match=r"b\.parquet is damaged"):
        tr.read(tmp_path).rows()
    pq.write_table(pa.table({"v": [timedelta(1)]}), path)
    with pytest.raises(tr.PlanError, match=r'b\.parquet, the field "v" has the Arrow type duration'):
        tr.read(tmp_path).rows()
    pq.write_table(pa.table({}), path)
    with pytest.raises(tr.SourceError, match=r"b\.parquet has no fields"):
        tr.read(path)
