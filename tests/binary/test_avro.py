"""Avro's types, schemas and codecs, with fastavro as the oracle."""

import json
import random
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

import tailrace as tr
from tailrace import col
from tests.binary.helpers import array, enum, load, logical, random_record, record, rows_of, save, write

CODECS = ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"]
MOMENT = datetime(2020, 9, 13, 12, 26, 40, 123000, tzinfo=UTC)
UUID = "fe7bc30b-4ce8-4c5e-b67c-2234a2d38e66"


def fixed(size, name, **attributes):
    return {"type": "fixed", "name": f"Fixed{size}", "size": size, "logicalType": name, **attributes}


def stored_values(path):
    """What a file holds before any logical type is applied."""
    with open(path, "rb") as file:
        blocks = fastavro.block_reader(file)
        schema = json.loads(blocks.metadata["avro.schema"].replace("logicalType", "ignored"))
        return [fastavro.schemaless_reader(block.bytes_, schema) for block in blocks for _ in range(block.num_records)]


def test_random_schemas_read_and_write_as_fastavro_does(tmp_path, kernels):
    for seed in range(120):
        rng = random.Random(seed)
        schema, make = random_record(rng)
        records = [make() for _ in range(rng.choice([0, 1, 30]))]
        theirs = save(tmp_path / "theirs.avro", schema, records, codec=rng.choice(CODECS), sync_interval=200)
        assert rows_of(theirs, split=rng.choice([150, 1 << 20])) == records, seed

        fields = tr.Avro(schema).fields
        some = rng.sample(list(fields), rng.randrange(len(fields)))
        assert rows_of(theirs, columns=some) == [{name: row[name] for name in some} for row in records], seed
        for declared in (schema, None):
            ours = write(tmp_path / "ours.avro", tr.Avro(declared, rng.choice(CODECS)), fields, records, 7)
            assert load(ours) == records, seed


def test_every_type_of_ours_comes_back(tmp_path, engine):
    fields = {
        "flag": bool, "small": "int32", "n": int, "single": "float32", "x": float, "text": str, "raw": bytes,
        "day": date, "local": datetime, "at": "instant", "price": "decimal(38,2)", "tags": list[str],
        "scores": dict[str, int], "place": {"name": str, "depths": list[float]},
    }  # fmt: skip
    full = (
        True, -5, 2**62, 0.5, 1e300, "é", b"\0\xff", date(1, 1, 1), datetime(9999, 12, 31, 1, 2, 3, 4), MOMENT,
        Decimal("-" + "9" * 36 + ".99"), ["a", None], {"k": None}, {"name": None, "depths": []},
    )  # fmt: skip
    rows = [dict.fromkeys(fields), dict(zip(fields, full, strict=True))]
    tr.Flow("write", tr.table(rows, fields).sort("n").write(tmp_path / "all.avro")).run(engine=engine)
    assert load(tmp_path / "all.avro") == rows
    back = tr.read(tmp_path / "all.avro")
    assert back.fields == tr.table(rows, fields).fields
    assert back.sort("n").rows(engine=engine) == rows


@pytest.mark.parametrize("optional", [False, True])
def test_logical_types_are_read_exactly_and_kept(tmp_path, engine, optional):
    kinds = {
        "at": logical("long", "timestamp-millis"),
        "day": logical("int", "date"),
        "amount": logical("bytes", "decimal", precision=6, scale=2),
    }
    schema = record(**{name: ["null", kind] if optional else kind for name, kind in kinds.items()})
    source = tr.read(save(tmp_path / "in.avro", schema, [{"at": 1600000000123, "day": 18518, "amount": b"\xfb\x2e"}]))
    expected = [{"at": MOMENT, "day": date(2020, 9, 13), "amount": Decimal("-12.34")}]
    assert source.rows(engine=engine) == expected
    sinks = source.write(tmp_path / "derived.avro"), source.write(tmp_path / "declared.avro", tr.Avro(schema))
    tr.Flow("copy", *sinks).run(engine=engine)
    assert load(tmp_path / "derived.avro") == load(tmp_path / "declared.avro") == expected
    assert stored_values(tmp_path / "declared.avro") == stored_values(tmp_path / "in.avro")


@pytest.mark.parametrize(
    ("kind", "stored", "value"),
    [
        (logical("long", "timestamp-nanos"), 1600000000123456789, 1600000000123456789),
        (logical("long", "local-timestamp-millis"), -1, datetime(1969, 12, 31, 23, 59, 59, 999000)),
        (logical("int", "time-millis"), 86_399_999, 86_399_999),
        (logical("string", "uuid"), UUID, UUID),
        (fixed(16, "uuid"), bytes.fromhex(UUID.replace("-", "")), UUID),
        (fixed(12, "duration"), b"\1\0\0\0\2\0\0\0" + b"\xff" * 4, {"months": 1, "days": 2, "milliseconds": 2**32 - 1}),
        (fixed(20, "decimal", precision=9, scale=1), b"\xff" * 20, Decimal("-0.1")),
        (fixed(2, "decimal", precision=4), b"\0\x80", Decimal(128)),
        (logical("bytes", "decimal", precision=3), b"\0\x80", Decimal(128)),
        (logical("bytes", "decimal", precision=3), b"\x80", Decimal(-128)),
        (logical("bytes", "decimal", precision=3), b"\0", Decimal(0)),
        (logical("bytes", "decimal", precision=50, scale=12), b"\xff", "-0.000000000001"),
        (logical("bytes", "decimal", precision=76), (10**75).to_bytes(32), "1" + "0" * 75),
        (logical("bytes", "decimal", precision=90), b"\1\2", b"\1\2"),
        (logical("long", "unheard-of"), 7, 7),
        (["int", "long"], 2**40, 2**40),
        (["null", "string", "int"], 3, {"string": None, "int": 3}),
        ([record("Cat", lives="int"), array("int")], [1], {"Cat": None, "array": [1]}),
        (record("Nothing"), {}, True),
    ],
)
def test_a_value_with_no_exact_type_loses_nothing(tmp_path, kind, stored, value):
    scheme = tr.Avro(record(x=kind))
    bare = json.loads(scheme.schema.replace("logicalType", "ignored"))
    assert rows_of(save(tmp_path / "bare.avro", bare, [{"x": stored}]), scheme) == [{"x": value}]
    ours = write(tmp_path / "ours.avro", scheme, scheme.fields, [{"x": value}])
    assert stored_values(ours) == [{"x": stored}]
    assert rows_of(ours) == [{"x": value}]


def test_decimals_of_every_precision_take_the_fewest_bytes(tmp_path):
    for precision in range(1, 39):
        edges = [sign * 2**bits + step for sign in (1, -1) for bits in range(7, 127, 8) for step in (-1, 0)]
        numbers = [n for n in (0, 10**precision - 1, 1 - 10**precision, *edges) if abs(n) < 10**precision]
        scheme, rows = tr.Avro(record(x=logical("bytes", "decimal", precision=precision))), [{"x": n} for n in numbers]
        path = write(tmp_path / "out.avro", scheme, scheme.fields, rows)
        shortest = [n.to_bytes(max(n, ~n).bit_length() // 8 + 1, signed=True) for n in numbers]
        assert [row["x"] for row in stored_values(path)] == shortest
        assert rows_of(path) == rows


def test_a_declared_schema_is_written_as_given(tmp_path, engine):
    schema = record(
        "org.sea.Dive", id=("int", {"doc": "Its number", "order": "descending"}), site=("string", {"default": "?"})
    )
    (tmp_path / "dive.avsc").write_text(json.dumps(schema | {"owner": "us"}, indent=1))
    sink = tr.table([{"id": 1}]).write(tmp_path / "out.avro", tr.Avro(tmp_path / "dive.avsc", codec="xz"))
    tr.Flow("write", sink).run(engine=engine)
    with open(tmp_path / "out.avro", "rb") as file:
        reader = fastavro.reader(file)
        assert (reader.metadata["avro.schema"], reader.codec) == ((tmp_path / "dive.avsc").read_text(), "xz")
        assert list(reader) == [{"id": 1, "site": "?"}]


def test_a_sink_reads_back_in_its_schemas_types(tmp_path, engine):
    scheme = tr.Avro(record(n="int", site=("string", {"default": "?"})))
    sink = tr.table([{"n": 1}, {"n": 2}]).write(tmp_path / "out.avro", scheme)
    tr.Flow("write", sink).run()
    assert sink.read().fields == scheme.fields
    assert sink.read().agg(n=col("n").sum(), site=col("site").max()).rows(engine=engine) == [{"n": 3, "site": "?"}]


def test_an_empty_pipe_writes_a_readable_file(tmp_path, engine):
    tr.Flow("write", tr.table([{"n": 1}]).filter(col("n") > 1).write(tmp_path / "none.avro")).run(engine=engine)
    assert load(tmp_path / "none.avro") == []
    assert list(tr.read(tmp_path / "none.avro").fields) == ["n"]


def test_partitions_of_avro_files_read_back(tmp_path):
    rows = [{"n": 1, "sea": "Red"}, {"n": 2, "sea": "Dead"}]
    tr.Flow("write", tr.table(rows).write(tmp_path / "seas", tr.Avro(), partition_by="sea")).run()
    assert tr.read(tmp_path / "seas").sort("n").rows() == rows


@pytest.mark.parametrize(
    ("fields", "schema", "message"),
    [
        ({"id": int, "page views": int}, None, 'cannot name a field "page views".*"page_views"'),
        ({"a": {"1st": int}}, None, '"_1st"'),
        ({"a": dict[int, int]}, None, "keys of an Avro map"),
        ({"nme": str}, record(name="string"), 'no field "nme". Did you mean "name"'),
        ({"a": int}, record(a="long", b="long"), '"b" has no default'),
        ({"a": str}, record(a=["null", "long"]), '"a" is text, which cannot be written as the Avro type long'),
        ({"a": datetime}, record(a=logical("long", "timestamp-micros")), '"a" is timestamp'),
        ({"a": "list<record<b: float>>"}, record(a=array(record("Inner", b="int"))), '"a.b" is float64'),
    ],
)
def test_what_cannot_be_written_is_refused_when_built(tmp_path, fields, schema, message):
    with pytest.raises(tr.PlanError, match=message):
        tr.table([], fields).write(tmp_path / "out.avro", tr.Avro(schema))


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("string", None, "it holds a null"),
        (["string", "int"], None, "it holds a null"),
        ("int", 2**31, "2147483648"),
        ("float", 1e300, "too large"),
        ("double", 2**53 + 1, "9007199254740993"),
        (enum("Suit", "HEARTS"), "CLUBS", "'CLUBS' is not among HEARTS"),
        ({"type": "fixed", "name": "Two", "size": 2}, b"abc", "3 bytes, not 2"),
        (logical("long", "timestamp-millis"), MOMENT.replace(microsecond=1), "would lose data"),
        (logical("bytes", "decimal", precision=4, scale=1), Decimal("1.25"), "data loss"),
        (logical("bytes", "decimal", precision=2), 100, "precision"),
        (logical("string", "uuid"), "7", "'7' is not a UUID"),
        (["string", "int"], {"string": "a", "int": 1}, "more than one"),
    ],
)
def test_a_value_that_does_not_fit_fails_the_run(tmp_path, kind, value, message):
    pipe = tr.table([{"x": value}], {"x": str} if value is None else None)
    with pytest.raises(tr.OutputError, match=f'cannot write "x".*{message}'):
        tr.Flow("write", pipe.write(tmp_path / "out.avro", tr.Avro(record(x=kind)))).run()
    assert not (tmp_path / "out.avro").exists()


def doubling(levels):
    schema = record("L0", a="int")
    for level in range(1, levels):
        schema = record(f"L{level}", a=schema, b=f"L{level - 1}")
    return schema


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("{oops", "not JSON"),
        ("nowhere.avsc", "cannot read the Avro schema nowhere.avsc"),
        (record(a="strng"), 'Did you mean "string"'),
        (record("no good", a="int"), 'cannot name a type "no good"'),
        (record(a=logical("bytes", "decimal", precision=2, scale=3)), "do not agree"),
        (record(a=["null", "null"]), 'the type "null" twice'),
        (record(a=("int", {"default": "one"})), 'its default "one"'),
        (record(a=("int", {"order": "up"})), 'the order "up"'),
        (record("Node", next=["null", "Node"]), '"Node" is recursive'),
        ({"type": "record", "name": "Row"}, '"fields" is missing'),
        ('{"type": "array", "items": ' * 40 + '"int"' + "}" * 40, "more than 32 levels"),
        ("[" * 100_000, "nested too deeply"),
        (doubling(30), "more than 100,000 types"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_schema_is_refused(schema, message):
    with pytest.raises(tr.PlanError, match=message):
        tr.Avro(schema)


def test_a_small_file_loads_neither_a_kernel_nor_pandas(tmp_path):
    schema, make = random_record(random.Random(5))
    save(tmp_path / "in.avro", schema, [make() for _ in range(100)])
    program = (
        "import sys, tailrace as tr; tr.Flow('copy', tr.read('in.avro').write('out.avro')).run();"
        "print({'llvmlite', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "set()\n"
    assert load(tmp_path / "out.avro") == load(tmp_path / "in.avro")


def test_batches_whose_columns_grow_and_shrink(tmp_path):
    sizes = [0] * 40_000 + [3_000_000] + [50] * 60_000
    rows = [{"a": "a" * size, "b": "b" * (60 - min(size, 60))} for size in sizes]
    ours = write(tmp_path / "big.avro", tr.Avro(), tr.Avro(record(a="string", b="string")).fields, rows)
    assert rows_of(ours) == rows_of(ours, split=20_000) == rows
