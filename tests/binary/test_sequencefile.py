"""SequenceFiles of Writables and of Cascading's tuples."""

import json
import random
import struct

import pytest

import tailrace as tr
from tailrace.plan.declared import as_fields
from tests.binary.helpers import LONGS, TEXTS, read, rows_of, write

CODECS = ["deflate", "gzip", "bzip2", "snappy", "lz4", "zstandard"]
VALUES = {
    "text": TEXTS,
    "bytes": [b"", b"\xff\0"],
    "bool": [True, False],
    "int32": [0, -113, 128, 2**31 - 1, -(2**31)],
    "int64": LONGS,
    "float32": [0.5, -2.0],
    "float64": [1e-300, float("inf")],
}
TUPLE, TEXT = "cascading.tuple.Tuple", "org.apache.hadoop.io.Text"


def by_hand(path, key_class, value_class, pairs):
    classes = b"".join(bytes([len(name)]) + name.encode() for name in (key_class, value_class))
    records = (struct.pack(">ii", len(key + value), len(key)) + key + value for key, value in pairs)
    path.write_bytes(b"SEQ\6" + classes + b"\0\0" + bytes(4) + b"0123456789abcdef" + b"".join(records))
    return path


def tuples(path, *values):
    return by_hand(path, TUPLE, TUPLE, [(b"\0", value) for value in values])


def test_random_rows_come_back_through_any_split(tmp_path, kernels):
    for seed in range(100):
        rng = random.Random(seed)
        kinds = {f"f{place}": rng.choice(list(VALUES)) for place in range(rng.randint(1, 4))}
        as_tuples = len(kinds) > 2 or rng.random() < 0.3
        choices = {name: VALUES[kind] + [None] * as_tuples for name, kind in kinds.items()}
        rows = [{name: rng.choice(values) for name, values in choices.items()} for _ in range(rng.choice([0, 1, 40]))]
        compression, codec = rng.choice(["none", "record", "block"]), rng.choice(CODECS)
        scheme = tr.SequenceFile(compression=compression, codec=codec, tuples=as_tuples)
        path = write(tmp_path / "rows.seq", scheme, as_fields(kinds), rows, batch_rows=6)
        assert rows_of(path, split=rng.choice([23, 200, 1 << 20])) == rows, seed
        assert rows_of(path, columns=[]) == [{}] * len(rows)


def test_a_flow_writes_and_reads_them(tmp_path, engine):
    rows = [{"id": 1, "name": None, "at": {"x": 1.5, "tag": b"a"}}, {"id": 2, "name": "é", "at": None}]
    pipe = tr.table(rows, {"id": int, "name": str, "at": {"x": float, "tag": bytes}})
    tr.Flow("write", pipe.write(tmp_path / "parts", tr.SequenceFile())).run(engine=engine)
    assert tr.read(tmp_path / "parts").sort("id").rows(engine=engine) == rows


def test_tuples_have_cascadings_bytes(tmp_path):
    fields = {"t": str, "f": "float32", "d": float, "i": "int32", "n": int, "b": bool, "none": str, "inner": {"n": int}}
    row = dict(zip(fields, ["é", 1.0, 2.0, -1, 300, True, None, {"n": 7}], strict=True))
    stored = b"\x08\1\0\0\0\2\xc3\xa9\2\x3f\x80\0\0\3\x40" + bytes(7) + b"\4\xff\5\x8e\1\x2c\6\1\0\x08\1\5\7"
    ours = write(tmp_path / "ours.seq", tr.SequenceFile(compression="none"), as_fields(fields), [row])
    assert ours.read_bytes().endswith(struct.pack(">ii", len(stored) + 1, 1) + b"\0" + stored)
    assert rows_of(tuples(tmp_path / "theirs.seq", stored), tr.SequenceFile(fields)) == [row]


def test_the_types_of_tuples_come_from_the_data_unless_declared(tmp_path):
    path = tuples(tmp_path / "in.seq", b"\3\4\1\0\7\0\2", b"\3\5\2\0\3\x3f\xf8" + bytes(6))
    assert str(tr.read(path).fields) == "field0: int64, field1: text, field2: float64"
    assert rows_of(path, tr.SequenceFile(["a", "b", "c"])) == [
        {"a": 1, "b": None, "c": 2.0},
        {"a": 2, "b": None, "c": 1.5},
    ]
    with pytest.raises(tr.PlanError, match="2 names are declared"):
        tr.read(path, tr.SequenceFile(["a", "b"]))


def test_a_tuple_of_another_shape_is_a_bad_row(tmp_path, engine):
    path = tuples(tmp_path / "in.seq", b"\2\4\1\4\2", b"\1\4\3", b"\2\4\4\1\0\0\0\1x", b"\2\4\5\0")
    scheme = tr.SequenceFile({"a": int, "b": int})
    rows = tr.read(path, scheme, trap=tmp_path / "bad.jsonl").select("a").sort("a").rows(engine=engine)
    assert rows == [{"a": 1}, {"a": 5}]
    reasons = [json.loads(line)["reason"] for line in (tmp_path / "bad.jsonl").read_text().splitlines()]
    assert sorted(reasons) == ['"b" holds text, not int64', "the tuple does not have 2 fields"]


def test_a_custom_class_before_a_tuples_end_is_explained(tmp_path):
    with pytest.raises(tr.SourceError, match=r"in\.seq.*only a tuple's last field"):
        rows_of(tuples(tmp_path / "in.seq", b"\2\x8e\1\x4e??\4\1"))


def test_text_that_is_not_utf8_is_a_bad_row_unless_declared_as_bytes(tmp_path):
    path = by_hand(tmp_path / "in.seq", TEXT, "com.example.Custom", [(b"\1\xe9", b"ab"), (b"\2ok", b"")])
    rows, [bad] = read(path)
    assert (rows, bad.reason) == ([{"key": "ok", "value": b""}], '"key" is not UTF-8; declare it as bytes')
    assert rows_of(path, tr.SequenceFile({"k": bytes, "v": bytes}))[0] == {"k": b"\xe9", "v": b"ab"}


def test_declared_fields_must_fit_the_classes(tmp_path):
    path = by_hand(tmp_path / "in.seq", TEXT, "org.apache.hadoop.io.IntWritable", [(b"\1a", b"\0\0\0\5")])
    assert rows_of(path, tr.SequenceFile({"word": str, "n": int})) == [{"word": "a", "n": 5}]
    with pytest.raises(tr.SourceError, match=r"in\.seq as \(word: text, n: text\): it holds .*IntWritable"):
        rows_of(path, tr.SequenceFile({"word": str, "n": str}))


def test_files_with_their_fields_in_another_order_are_refused(tmp_path):
    write(tmp_path / "1.seq", tr.SequenceFile(), as_fields(["a", "b"]), [{"a": "1", "b": "2"}])
    write(tmp_path / "2.seq", tr.SequenceFile(), as_fields(["b", "a"]), [{"a": "1", "b": "2"}])
    with pytest.raises(tr.SourceError, match=r"2\.seq.*another order"):
        rows_of(tmp_path)


def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(tr.PlanError, match='"tags" is list<text>'):
        tr.table([{"tags": ["a"]}]).write(tmp_path / "out.seq")
    with pytest.raises(tr.PlanError, match='Did you mean "zstandard"'):
        tr.SequenceFile(codec="zstandart")
    with pytest.raises(tr.OutputError, match=r'"v" holds a null.*tuples=True'):
        tr.Flow("write", tr.table([("a", None)], {"k": str, "v": int}).write(tmp_path / "out.seq")).run()


@pytest.mark.parametrize("compression", ["none", "block"])
def test_records_longer_than_a_batch(tmp_path, compression):
    rows = [{"key": n, "value": "x" * size} for n, size in enumerate([5, 3_000_000, 2_097_140, 7, *[90] * 50_000])]
    scheme = tr.SequenceFile(compression=compression, codec="lz4")
    path = write(tmp_path / "big.seq", scheme, as_fields({"key": int, "value": str}), rows)
    assert rows_of(path) == rows_of(path, split=300_000) == rows
