"""Reading files under a schema that is not their own, and sorting by a schema's order."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

import tailrace as tr
from tests.binary.helpers import array, enum, logical, record, rows_of, save


def test_a_reader_schema_resolves_files_that_differ(tmp_path, engine):
    save(tmp_path / "1.avro", record(id="int", nick="bytes", gone="double"), [{"id": 1, "nick": b"Al", "gone": 0.0}])
    save(
        tmp_path / "2.avro",
        record(tags=array("string"), name="string", id="long"),
        [{"id": 2, "name": "Bo", "tags": []}],
    )
    reader = record(
        id="double", name=(["null", "string"], {"aliases": ["nick"]}), tags=(array("string"), {"default": ["new"]})
    )
    assert tr.read(tmp_path, tr.Avro(reader)).sort("id").rows(engine=engine) == [
        {"id": 1.0, "name": "Al", "tags": ["new"]},
        {"id": 2.0, "name": "Bo", "tags": []},
    ]


def decimal(precision, scale):
    return logical("bytes", "decimal", precision=precision, scale=scale)


@pytest.mark.parametrize(
    ("writer", "stored", "reader", "value"),
    [
        ("int", 3, "float", 3.0),
        ("float", 0.5, "double", 0.5),
        ("string", "é", "bytes", "é".encode()),
        (["null", "int"], 3, "long", 3),
        (["string", "int"], 3, ["null", "long"], 3),
        ("int", 3, ["string", "double", "int"], {"string": None, "double": None, "int": 3}),
        ("null", None, ["int", "null"], None),
        (enum("E", "A", "B"), "B", enum("E", "B", "C"), "B"),
        (enum("E", "A", "B"), "A", enum("E", "B", "OTHER", default="OTHER"), "OTHER"),
        (
            record("Old", a="int"),
            {"a": 1},
            [record("X", a="int"), record("New", a="int") | {"aliases": ["Old"]}],
            {"X": None, "New": {"a": 1}},
        ),
        (
            array(record("P", a="int", b="int")),
            [{"a": 1, "b": 2}],
            array(record("P", b="long", c=("string", {"default": ""}))),
            [{"b": 2, "c": ""}],
        ),
        (
            logical("long", "timestamp-millis"),
            1000,
            logical("long", "timestamp-micros"),
            datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
        ),
        (logical("long", "timestamp-millis"), 1000, "long", 1000),
        (decimal(4, 1), Decimal("1.5"), decimal(6, 3), Decimal("1.500")),
    ],
)
def test_a_value_is_resolved(tmp_path, writer, stored, reader, value):
    path = save(tmp_path / "in.avro", record(x=writer), [{"x": stored}])
    assert rows_of(path, tr.Avro(record(x=reader))) == [{"x": value}]


@pytest.mark.parametrize(
    ("kind", "default", "value"),
    [
        ("bytes", "ÿ", b"\xff"),
        (["null", "int"], None, None),
        (["null", "int"], 4, 4),
        ("double", 1, 1.0),
        ({"type": "map", "values": "boolean"}, {"k": True}, {"k": True}),
        (record("P", a="int", b=(enum("E", "Z"), {"default": "Z"})), {"a": 1}, {"a": 1, "b": "Z"}),
        (decimal(4, 2), "\x01", Decimal("0.01")),
    ],
)
def test_a_missing_field_gets_its_default(tmp_path, kind, default, value):
    path = save(tmp_path / "in.avro", record(id="int"), [{"id": 1}, {"id": 2}])
    assert rows_of(path, tr.Avro(record(x=(kind, {"default": default})))) == [{"x": value}] * 2


@pytest.mark.parametrize(
    ("writer", "stored", "reader", "message"),
    [
        ("long", 1, "int", '"x" holds long where int is expected'),
        (["null", "int"], None, "int", '"x" holds null'),
        (enum("E", "A", "B"), "A", enum("E", "B"), '"x" holds "A"'),
        (record("P", a="int"), {"a": 1}, record("P", b="int"), 'lacks "x.b", which has no default'),
        (logical("long", "timestamp-nanos"), 1, logical("long", "timestamp-micros"), "holds timestamp-nanos"),
        (decimal(4, 2), Decimal("1.25"), decimal(4, 1), "does not fit"),
    ],
)
def test_what_cannot_be_resolved_names_the_file(tmp_path, writer, stored, reader, message):
    path = save(tmp_path / "old.avro", record(x=writer), [{"x": stored}])
    with pytest.raises(tr.SourceError, match=f"old.avro with the declared schema: .*{message}"):
        rows_of(path, tr.Avro(record(x=reader)))


@pytest.mark.parametrize(
    ("later", "row", "message"),
    [
        (record(at="long", tag="string"), {"at": 2, "tag": "z"}, "would be lost: tag"),
        (record(at=logical("long", "timestamp-millis")), {"at": 2}, "holds timestamp-millis where long"),
    ],
)
def test_the_first_files_schema_hides_nothing_in_later_ones(tmp_path, later, row, message):
    save(tmp_path / "1.avro", record(at="long"), [{"at": 1}])
    save(tmp_path / "2.avro", later, [row])
    with pytest.raises(tr.SourceError, match=f"2.avro.*{message}.*Declare"):
        rows_of(tmp_path)


def test_a_schemas_order_sorts_a_pipe(engine):
    place = record("Place", note=("string", {"order": "ignore"}), depth=("int", {"order": "descending"}))
    scheme = tr.Avro(
        record(
            id=("int", {"order": "ignore"}),
            count=("int", {"order": "descending"}),
            size=enum("Size", "SMALL", "LARGE"),
            name=["string", "null"],
            place=(place, {"order": "descending"}),
            extra=["string", "int"],
        )
    )
    text, number = {"string": "z", "int": None}, {"string": None, "int": 0}
    rows = [
        (7, 2, "LARGE", "z", {"note": "", "depth": 0}, text),
        (6, 1, "SMALL", None, {"note": "", "depth": 0}, text),
        (5, 1, "LARGE", "a", {"note": "", "depth": 0}, text),
        (4, 1, "LARGE", "b", {"note": "a", "depth": 1}, text),
        (3, 1, "LARGE", "b", {"note": "z", "depth": 2}, text),
        (2, 1, "LARGE", "b", {"note": "z", "depth": 2}, number),
        (1, 1, "LARGE", None, {"note": "", "depth": 0}, text),
    ]
    ordered = tr.table(rows[::-1], scheme.fields).sort(*scheme.order()).rows(engine=engine)
    assert [row["id"] for row in ordered] == [7, 6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("kind", [{"type": "map", "values": "int"}, array(enum("E", "B", "A"))])
def test_an_order_that_we_cannot_follow_is_refused(kind):
    with pytest.raises(tr.PlanError, match=r'cannot sort by the Avro field "x".*"ignore"'):
        tr.Avro(record(x=kind)).order()
