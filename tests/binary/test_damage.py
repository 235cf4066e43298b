"""Cut-off, damaged and lying files. TAILRACE_FUZZ_ROUNDS makes the fuzzers run longer."""

import os
import random
import zlib
from datetime import UTC, datetime
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.kernels.records import ZIGZAG
from tailrace.plan.declared import as_fields
from tailrace.schemes.avro.container import CODECS, Header
from tailrace.schemes.binary import codecs, framing, layout
from tailrace.schemes.binary.framing import spelt
from tailrace.schemes.source import Source
from tests.binary.helpers import array, logical, random_record, record, rows_of, save, write
from tests.binary.test_sequencefile import TEXT, by_hand

ROUNDS = int(os.environ.get("TAILRACE_FUZZ_ROUNDS", 600))
SYNC = b"0123456789abcdef"
PAIRS = as_fields({"key": str, "value": int})
LIES = [b"\xff" * 4, b"\x7f\xff\xff\xff", b"\xfe" + b"\xff" * 8 + b"\1", b"\xff" * 11, b"\x88" + b"\x7f" * 8, b"\0"]


def number(value):
    return spelt(ZIGZAG, value)


def avro_by_hand(path, kind, rows, data, codec="null", size=None):
    header = Header(tr.Avro(record(x=kind)).schema, codec, SYNC).to_bytes()
    path.write_bytes(header + number(rows) + number(len(data) if size is None else size) + data + SYNC)
    return path


def pairs(count):
    return [{"key": f"key {n}", "value": n} for n in range(count)]


@pytest.mark.parametrize("name", ["b.avro", "b.seq"])
def test_a_cut_off_file_fails_the_run_despite_a_trap(tmp_path, engine, name):
    scheme = tr.Avro() if name.endswith("avro") else tr.SequenceFile()
    (tmp_path / "in").mkdir()
    whole = write(tmp_path / "in" / f"a{name}", scheme, PAIRS, pairs(1000))
    (tmp_path / "in" / name).write_bytes(whole.read_bytes()[:-4])
    sink = tr.read(tmp_path / "in", trap=tmp_path / "bad.jsonl").write(tmp_path / "out.parquet")
    with pytest.raises(tr.SourceError, match=f"/{name}, which may be damaged or cut off"):
        tr.Flow("copy", sink).run(engine=engine)
    assert not (tmp_path / "out.parquet").exists()


@pytest.mark.parametrize("split", [64, 1 << 20])
@pytest.mark.parametrize(
    "scheme", [tr.Avro(), tr.SequenceFile(compression="block"), tr.SequenceFile(compression="record")]
)
def test_a_cut_anywhere_inside_a_block_is_noticed(tmp_path, scheme, split):
    whole = write(tmp_path / "whole", scheme, PAIRS, pairs(3), batch_rows=1).read_bytes()
    unnoticed = []
    for size in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        try:
            unnoticed.append(len(rows_of(tmp_path / "cut", scheme, split=split)))
        except tr.SourceError:
            continue
    # Neither format marks its end, so a cut between blocks, or after a marker between records, leaves a sound file.
    assert unnoticed == ([0, 0, 1, 1, 2, 2] if getattr(scheme, "compression", None) == "record" else [0, 1, 2])


@pytest.mark.parametrize(
    ("kind", "rows", "data", "options", "message"),
    [
        ("int", 1, b"\2", {"size": 2**60}, "are announced"),
        ("int", 1, b"\2", {"size": -5}, "are announced"),
        ("int", 2**60, b"\2", {}, "a count is larger"),
        ("null", 2**60, b"", {}, "a count is larger"),
        ("int", -1, b"", {}, "a count is larger"),
        ("int", 2, b"\2", {}, "runs past the end"),
        ("int", 1, b"\2\2", {}, "more bytes than its records use"),
        ("int", 1, number(2**31), {}, "out of range"),
        ("long", 1, b"\xff" * 11, {}, "more than 64 bits"),
        ("boolean", 1, b"\2", {}, "out of range"),
        ("string", 1, number(2**62) + b"a", {}, "a length is negative or runs past"),
        ("string", 1, number(-1), {}, "a length is negative"),
        ("string", 2, b"\2\xc3\2\xa9", {}, "not a valid string"),
        (["null", "int"], 1, b"\4", {}, "not among those allowed"),
        (array("null"), 1, number(2**62) + b"\0", {}, "a count is larger"),
        (array("int"), 1, number(-(2**63)) + b"\0", {}, "a count is larger"),
        ({"type": "enum", "name": "E", "symbols": ["A"]}, 1, b"\2", {}, "not among the symbols"),
        (logical("long", "timestamp-millis"), 1, number(2**62), {}, "not a valid timestamp-millis"),
        (logical("bytes", "decimal", precision=2), 1, b"\2\x7f", {}, "not a valid decimal"),
        (logical("bytes", "decimal", precision=38), 1, number(17) + b"\1" + bytes(16), {}, "more than 38 digits"),
        ("int", 1, b"\xff\xff\xff\xff\3\0crc!", {"codec": "snappy"}, "claims to hold"),
        ("int", 1, b"\1\0\2crc!", {"codec": "snappy"}, "checksum"),
        ("int", 1, zlib.compress(b"\2", wbits=-15)[:-1], {"codec": "deflate"}, "unfinished"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_avro_file_that_lies_is_refused(tmp_path, kernels, kind, rows, data, options, message):
    with pytest.raises(tr.SourceError, match=f"lie.avro, which may be damaged.*{message}"):
        rows_of(avro_by_hand(tmp_path / "lie.avro", kind, rows, data, **options))


def test_an_array_may_come_in_blocks_that_state_their_size(tmp_path, kernels):
    data = number(-2) + number(2) + b"\2\4" + number(1) + b"\6\0"
    assert rows_of(avro_by_hand(tmp_path / "in.avro", array("int"), 1, data)) == [{"x": [1, 2, 3]}]


@pytest.mark.parametrize("record_bytes", [b"\x7f\xff\xff\xff\0\0\0\1", b"\0\0\0\1\0\0\0\2x", b"\0\0\0\2\0\0\0\1\x7f\0"])
def test_a_sequence_file_that_lies_is_refused(tmp_path, kernels, record_bytes):
    path = by_hand(tmp_path / "lie.seq", TEXT, TEXT, [])
    path.write_bytes(path.read_bytes() + record_bytes)
    with pytest.raises(tr.SourceError, match=r"lie\.seq, which may be damaged"):
        rows_of(path)


@pytest.mark.parametrize("codec", ["deflate", "bzip2", "xz", "zstandard"])
def test_a_block_that_swells_past_the_limit_is_refused(tmp_path, monkeypatch, codec):
    path = avro_by_hand(
        tmp_path / "in.avro", "int", 1, bytes(codecs.AVRO_CODECS[codec].compress(bytes(5 << 20))), codec
    )
    for module in (codecs, framing):
        monkeypatch.setattr(module, "MAX_BLOCK", 1 << 20)
    with pytest.raises(tr.SourceError, match="more than 1 MiB"):
        rows_of(path)


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at = rng.randrange(len(data) // 2 if rng.random() < 0.7 else 0, len(data) + 1)
        lie = rng.choice(LIES)
        start, end, new = rng.choice(
            [(at, at + 1, rng.randbytes(1))] * 4 + [(at, at + len(lie), lie), (at, at, lie), (at, at + 3, b"")]
        )
        data[start:end] = new
    return data


def outcome(path, scheme, split):
    """Sound batches or one of our errors: anything else fails the test."""
    try:
        source = Source.declare(path, scheme)
        items = [
            item for share in source.splits(source.files(), split) for item in source.read(share, list(source.fields))
        ]
    except tr.TailraceError as error:
        return str(error)
    for item in items:
        if isinstance(item, pa.RecordBatch):
            item.validate(full=True)
    return [item.serialize().to_pybytes() if isinstance(item, pa.RecordBatch) else item for item in items]


def fuzz(samples, scheme, path, monkeypatch):
    refused = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        path.write_bytes(mutated(rng.choice(samples), rng))
        split, outcomes = rng.choice([300, 1 << 20]), []
        for limit in (float("inf"), -1):
            monkeypatch.setattr(layout, "PLAIN_PYTHON_BYTES", limit)
            outcomes.append(outcome(path, scheme, split))
        assert outcomes[0] == outcomes[1], seed
        refused += isinstance(outcomes[0], str)
    assert ROUNDS // 2 < refused < ROUNDS


@pytest.fixture
def fixed_markers(monkeypatch):
    monkeypatch.setattr(os, "urandom", lambda size: SYNC[:size])


def test_fuzzed_avro_files(tmp_path, monkeypatch):
    samples = []
    for seed, codec in enumerate([*CODECS, *["null"] * 24]):
        schema, make = random_record(random.Random(seed))
        rows = [make() for _ in range(20)]
        samples.append(
            save(tmp_path / "in", schema, rows, codec=codec, sync_interval=300, sync_marker=SYNC).read_bytes()
        )
    rare = record(
        at=logical("long", "timestamp-millis"),
        narrow=logical("bytes", "decimal", precision=9, scale=2),
        wide=logical("bytes", "decimal", precision=50, scale=2),
        either=["null", "string", "long"],
    )
    row = {"at": datetime(2020, 1, 1, tzinfo=UTC), "narrow": Decimal("1.25"), "wide": Decimal("-7.00"), "either": 5}
    samples += [save(tmp_path / "in", rare, [row] * 40, sync_marker=SYNC).read_bytes()] * 6
    fuzz(samples, tr.Avro(), tmp_path / "fuzzed", monkeypatch)


def test_fuzzed_sequence_files(tmp_path, monkeypatch, fixed_markers):
    nested = as_fields({"a": str, "b": {"n": "int32", "x": float}, "c": bytes})
    tables = [(PAIRS, pairs(12)), (nested, [{"a": "é", "b": {"n": 300, "x": None}, "c": b"\0"}] * 12)]
    options = [*product(["record", "block"], codecs.HADOOP_CODECS), *[("none", "deflate")] * 12]
    samples = [
        write(tmp_path / "in", tr.SequenceFile(compression=compression, codec=codec), *table, batch_rows=5).read_bytes()
        for (compression, codec), table in product(options, tables)
    ]
    samples += [sample.replace(b"tailrace.fields", b"another.program") for sample in samples[::2]]
    fuzz(samples, tr.SequenceFile(), tmp_path / "fuzzed", monkeypatch)
