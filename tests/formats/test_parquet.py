import random
from base64 import b64encode
from datetime import UTC, datetime, time
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace.plan.declared import as_fields
from tailrace.schemes.parquet import joining, writing
from tests.formats.helpers import clean, fields, save, scan, written


def parquet(path, columns, **options):
    pq.write_table(pa.table(columns), save(path, b""), **options)
    return path


def test_each_row_group_is_in_one_split(tmp_path):
    path = parquet(tmp_path / "a.parquet", {"n": range(1000)}, row_group_size=70)
    for size in (100, 1000, 1 << 20):
        assert clean(path, size=size) == [(n,) for n in range(1000)]
        assert len(clean(path, size=size, columns=[])) == 1000


def test_types_that_other_programs_write(tmp_path):
    columns = {
        "small": pa.array([1], pa.int8()),
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "category": pa.array(["x"]).dictionary_encode(),
        "items": pa.array([["x"]], pa.large_list(pa.large_string())),
        "at": pa.array([10**9], pa.timestamp("ns", "Asia/Tokyo")),
        "clock": pa.array([time(1, 2, 3)], pa.time32("ms")),
        "a.b": [1.5],
        "a": [{"b": 2}],
    }
    path = parquet(tmp_path / "a.parquet", columns)
    assert fields(path).startswith("small: int32, huge: decimal(20,0), category: text, items: list<text>, at: instant")
    at = datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)
    assert clean(path) == [(1, Decimal(2**64 - 1), "x", ["x"], at, "01:02:03.000", 1.5, {"b": 2})]
    assert clean(path, columns=["a.b"]) == [(1.5,)]


def test_old_timestamps_far_from_1970(tmp_path):
    path = parquet(tmp_path / "a.parquet", {"at": [datetime(9999, 1, 1)]}, use_deprecated_int96_timestamps=True)
    assert clean(path) == [(datetime(9999, 1, 1),)]


def test_fields_are_found_by_name_and_widened(tmp_path):
    parquet(tmp_path / "in/a.parquet", {"n": [1], "s": ["x"]})
    parquet(tmp_path / "in/b.parquet", {"s": pa.nulls(1), "n": pa.array([2], pa.int16())})
    assert clean(tmp_path / "in") == [(1, "x"), (2, None)]
    assert clean(tmp_path / "in", tr.Parquet({"n": float})) == [(1.0,), (2.0,)]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"n": [1]}, {"m": [1]}, 'b.parquet has no field "n"'),
        ({"n": [1]}, {"n": [1], "m": [1]}, "first file lacks: m"),
        ({"n": [1]}, {"n": ["1"]}, "is text in .*b.parquet, not int64"),
        ({"n": [{"a": 1}]}, {"n": [{"a": 1, "b": 2}]}, "is record<a: int64, b: int64>"),
        ({"n": pa.array([1], pa.int32())}, {"n": [2**40]}, "cannot be read without loss: .*Declare a wider type"),
        ({"n": pa.array([0], pa.timestamp("ns"))}, {"n": pa.array([1], pa.timestamp("ns"))}, "without loss"),
    ],
)
def test_nothing_is_lost_unasked(tmp_path, first, second, message):
    with pytest.raises(tr.SourceError, match=message):
        scan([parquet(tmp_path / "a.parquet", first), parquet(tmp_path / "b.parquet", second)])


def test_damage_is_found_and_the_file_named(tmp_path):
    whole, _ = written(tr.Parquet(), as_fields({"n": int}), pa.table({"n": range(1000)}))
    for damaged in (b"", whole[:-1], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]):
        with pytest.raises(tr.SourceError, match=r"cannot read .*b\.parquet"):
            scan(save(tmp_path / "b.parquet", damaged))


def test_a_type_that_pyarrow_lacks_is_not_called_damage(tmp_path):
    stored = pa.schema({"n": pa.int64()}).serialize().to_pybytes()
    before, _, after = stored.rpartition((64).to_bytes(4, "little"))
    with pq.ParquetWriter(tmp_path / "a.parquet", pa.schema({"n": pa.binary(16)}), store_schema=False) as writer:
        writer.add_key_value_metadata({"ARROW:schema": b64encode(before + (128).to_bytes(4, "little") + after)})
    with pytest.raises(tr.SourceError, match=r"a\.parquet, which uses what PyArrow lacks: .*64 bits"):
        scan(tmp_path / "a.parquet", tr.Parquet({"n": bytes}))


@pytest.mark.parametrize("count", [2000, 50_000])
def test_only_values_that_repeat_get_a_dictionary(tmp_path, count):
    rows = [
        {"id": n, "kind": n % 7, "pairs": [{"id": f"{n}", "kind": "a"}], "tags": [(f"{n}", None)]} for n in range(count)
    ]
    pair = pa.struct({"id": pa.string(), "kind": pa.string()})
    schema = pa.schema(
        {"id": pa.int64(), "kind": pa.int64(), "pairs": pa.list_(pair), "tags": pa.map_(pa.string(), pa.int64())}
    )
    table = pa.Table.from_pylist(rows, schema)
    tr.Flow("write", tr.table(table).write(tmp_path / "out.parquet")).run()
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == rows
    columns = pq.read_metadata(tmp_path / "out.parquet").row_group(0).to_dict()["columns"]
    with_dictionary = [column["path_in_schema"] for column in columns if column["has_dictionary_page"]]
    assert with_dictionary == ["kind", "pairs.list.element.kind", "tags.key_value.value"]


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()])
@pytest.mark.parametrize("group_rows", [2, 4])
def test_other_readers_find_nan_and_other_columns_keep_their_statistics(tmp_path, monkeypatch, kind, group_rows):
    monkeypatch.setattr(writing, "_GROUP_ROWS", group_rows)
    odd = pa.array([1, 2, 3, float("nan")], kind)
    whole = pa.table({"odd": odd, "in": pa.StructArray.from_arrays([odd], ["odd"]), "even": pa.array([1] * 4, kind)})
    table = pa.Table.from_batches(whole.to_batches(2))
    path = str(save(tmp_path / "out.parquet", written(tr.Parquet(), tr.table(table).fields, table)[0]))
    for column in ("odd", '"in".odd'):
        assert len(duckdb.read_parquet(path).filter(f"{column} > 5").fetchall()) == 1
    groups = pq.read_metadata(path).to_dict()["row_groups"]
    with_statistics = [[column["is_stats_set"] for column in group["columns"]] for group in groups]
    assert with_statistics == [[True] * 3] * (len(groups) - 1) + [[False, False, True]]


def random_table(rng, rows):
    makers = {
        pa.bool_(): lambda: rng.random() < 0.5,
        pa.int64(): lambda: rng.randrange(-(2**63), 2**63),
        pa.float64(): lambda: rng.choice([0.5, float("nan"), -1e300]),
        pa.string(): lambda: "魚" * rng.choice([0, 1, 50, 2000]),
        pa.binary(): lambda: rng.randbytes(9) + b"PAR1",
        pa.decimal128(30, 2): lambda: Decimal(rng.randrange(10**9)) / 100,
        pa.timestamp("us", "UTC"): lambda: datetime(rng.randint(1, 9999), 1, 1, tzinfo=UTC),
        pa.list_(pa.struct({"a": pa.int32()})): lambda: [{"a": rng.randrange(9)}, None][: rng.randrange(3)],
        pa.map_(pa.string(), pa.float32()): lambda: [("key", 1.5)],
    }
    kinds = rng.choices(list(makers), k=rng.choice([1, 14, 15, 130]))  # Thrift spells longer lists another way
    columns = [pa.array([rng.choice([None, makers[kind]()]) for _ in range(rows)], kind) for kind in kinds]
    return pa.table(columns, [f"é {place}" for place in range(len(kinds))])


@pytest.mark.parametrize("seed", range(12))
def test_joined_files_are_the_bytes_that_one_writer_gives(seed):
    rng = random.Random(seed)
    table = random_table(rng, 60)
    options = {"compression": rng.choice(["none", "zstd"]), "use_dictionary": seed % 3 > 0, "write_page_checksum": True}

    def file_of(groups):
        with pq.ParquetWriter(file := pa.BufferOutputStream(), table.schema, **options) as writer:
            for group in groups:
                writer.write_batch(group)
        return file.getvalue()

    groups = table.to_batches(3)
    cuts = sorted(rng.choices(range(len(groups)), k=5))
    files = [file_of(groups[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    joining.join_files(joined := pa.BufferOutputStream(), map(pa.BufferReader, files))
    assert joined.getvalue() == file_of(groups)


def test_row_groups_that_threads_encode_keep_their_order(tmp_path, monkeypatch, engine):
    monkeypatch.setattr(writing, "_GROUP_ROWS", 10)
    rows = [{"n": n, "items": [str(n)] * (n % 3)} for n in range(500)]
    table = pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(10))
    path = save(tmp_path / "out.parquet", written(tr.Parquet(), tr.table(table).fields, table)[0])
    assert pq.read_metadata(path).num_row_groups == 50
    assert tr.read(path).rows(engine) == rows
