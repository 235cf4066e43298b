"""Files that other programs wrote."""

import json
from decimal import Decimal
from functools import reduce
from uuid import UUID

import pytest

import tailrace as tr
from tailrace import col
from tests.binary.helpers import load, rows_of

AVRO_COUNTS = {
    "syncInMeta": 6001, "avro-1279-no-codec": 3, "withUnion": 3, "episodes": 8, "person-10": 10, "weather": 5,
    "weather-deflate": 5, "weather-snappy": 5, "weather-zstd": 5, "alltypes_plain": 8, "alltypes_nulls_plain": 1,
    "single_nan": 1, "fixed_length_decimal": 24, "fixed256_decimal": 24, "int128_decimal": 24, "duration_uuid": 4,
    "timestamp_logical_types": 2, "nested_lists": 3, "nested_records": 2, "nullable": 7, "simple_enum": 4,
    "simple_fixed": 2, "zero_byte": 3, "bool": 1, "no-fields": 1, "error-type": 1, "testDataFileMeta": 0,
    "java-generated-uuid": 151, "test-snappy": 400, "test": 3,
}  # fmt: skip
# fastavro cannot read the first, and gives the others in forms of its own.
UNLIKE_FASTAVRO = {
    "syncInMeta",
    "no-fields",
    "withUnion",
    "fixed256_decimal",
    "duration_uuid",
    "timestamp_logical_types",
    "bool",
}


def avro_files(data):
    return [path for path in sorted(data.glob("avro/*/*.avro")) if path.stem != "recursive"]


def unordered(rows):
    return sorted(rows, key=repr)


def test_avro_files_hold_what_fastavro_finds(data, kernels):
    assert {path.name.partition(".")[0] for path in avro_files(data)} == set(AVRO_COUNTS)
    for path in avro_files(data):
        name, rows = path.name.partition(".")[0], rows_of(path, split=400)
        assert len(rows) == AVRO_COUNTS[name], path
        if name not in UNLIKE_FASTAVRO:
            assert rows == [{k: str(v) if isinstance(v, UUID) else v for k, v in row.items()} for row in load(path)]


def test_avro_values_that_fastavro_gives_otherwise(data):
    def first(name):
        return rows_of(next(data.glob(f"avro/*/{name}.avro")))[0]

    assert first("bool") == first("no-fields") == {"value": True}
    assert first("syncInMeta") == {"ID": 1, "First": "Dante", "Last": "Hicks", "Phone": "(0)", "Age": 32}
    assert first("withUnion") == {"data1": {"string": "textValue", "int": None}, "data2": None}
    assert Decimal(first("fixed256_decimal")["value"]) == 1
    assert first("duration_uuid")["duration_field"] == {"months": 1, "days": 15, "milliseconds": 500}
    moments = rows_of(data / "avro/arrow-testing/timestamp_logical_types.avro")[1]
    assert moments["ts_nanos"] == moments["ts_micros"].timestamp() * 1e9 > 0
    assert moments["local_ts_millis"] == moments["ts_millis"].replace(tzinfo=None)
    weather = [json.loads(line) for line in (data / "avro/apache-avro/weather.json").read_text().splitlines()]
    assert rows_of(data / "avro/apache-avro/weather*.avro") == weather * 4
    with pytest.raises(tr.SourceError, match=r'recursive\.avro: .*"LongList" is recursive'):
        first("recursive")


def test_avro_files_pass_through_an_engine_unchanged(data, engine):
    for path in avro_files(data):
        assert unordered(tr.read(path).rows(engine=engine)) == unordered(rows_of(path)), path


def test_avro_files_are_written_back_under_their_own_schemas(data, tmp_path):
    for number, path in enumerate(avro_files(data)):
        pipe, copy = tr.read(path), tmp_path / f"{number}.avro"
        tr.Flow("copy", pipe.write(copy, tr.Avro(pipe.node.source.scheme.schema))).run()
        assert rows_of(copy) == rows_of(path), path


def test_sequence_files_of_writables(data, engine):
    def counted(*patterns):
        pipes = [tr.read(data / "sequencefile" / pattern, tr.SequenceFile()) for pattern in patterns]
        rows = reduce(tr.Pipe.union, pipes).group_by("key", "value").agg(n=tr.count()).sort("key").rows(engine=engine)
        return [tuple(row.values()) for row in rows]

    assert counted("colinmarc/*.sequencefile") == [(b"Alice", b"Practice", 11), (b"Bob", b"Hope", 11)]
    letters = [(number, f"\0{chr(65 + number)}", 7) for number in range(26)]
    assert counted("sequencefile-rs/abc_*", "sequencefile-rs/metadata.seq") == letters
    custom = counted("sequencefile-rs/simple.seq")
    assert (sum(n for _, _, n in custom), {len(value) for _, value, _ in custom}) == (1000, {8})
    rhyme = counted("hadoop-book/numbers.seq")
    assert [key for key, _, _ in rhyme] == list(range(1, 101))
    assert (rhyme[-1][1], rhyme[0][1]) == ("One, two, buckle my shoe", "Nine, ten, a big fat hen")


def test_sequence_files_of_cascading_tuples(data, engine):
    path = data / "sequencefile/cascading-fossa/passer-part-00000"
    scheme = tr.SequenceFile(dict.fromkeys(["name", "id", "lat", "lon", "precision", "year", "month"], str))
    empty = {name: (col(name) == "").cast(int).sum() for name in ("precision", "year", "month")}
    totals = tr.read(path, scheme).agg(rows=tr.count(), ids=col("id").count_distinct(), **empty).rows(engine=engine)
    assert totals == [{"rows": 13220, "ids": 13220, "precision": 9053, "year": 492, "month": 673}]
    first, *_, last = (tuple(row.values()) for row in rows_of(path, scheme, split=50_000))
    assert first == ("Passer domesticus", "304644705", "-13.7333333", "34.6", "", "2007", "11")
    assert last == ("Passer domesticus", "249530809", "70.308487", "25.461136", "", "2010", "5")

    folder = data / "sequencefile/cascading-scalding"
    assert tr.read(folder, tr.SequenceFile(["opaque"])).rows(engine=engine) == [{"opaque": b"\4\t\2\t\2"}]
    assert tr.read(folder / "part-00000", tr.SequenceFile()).rows(engine=engine) == []
