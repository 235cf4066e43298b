"""Random files and tables. TAILRACE_FUZZ sets how many of each."""

import math
import os
import random
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.plan.arrow import arrow_schema
from tailrace.plan.declared import as_fields
from tailrace.schemes.delimited import quoting
from tailrace.schemes.text import blocks, volume
from tests.formats.helpers import clean, save, scan, written

ROUNDS = int(os.environ.get("TAILRACE_FUZZ", "150"))

PIECES = [
    "a",
    "é",
    "😀",
    " ",
    ",",
    "\t",
    ":",
    "::",
    '"',
    '""',
    "\n",
    "\r",
    "\r\n",
    "\\",
    "\\N",
    "#",
    "\0",
    "\ufeff",
    "1",
]
FLOATS = [0.0, -0.0, 1.0, 1e-5, 1e15, 1e16, 123456789012.5, 5e-324, 1.7e308, math.inf, -math.inf, math.nan]


def moment(chance):
    return datetime.min + timedelta(
        seconds=chance.randrange(315_537_897_600), microseconds=chance.choice([0, 1, 500_000])
    )


def text(chance):
    return "".join(chance.choices(PIECES, k=chance.randrange(4)))


FLAT = {
    "text": text,
    "bool": lambda chance: chance.random() < 0.5,
    "int32": lambda chance: chance.choice([-(2**31), 2**31 - 1, chance.randrange(-99, 99)]),
    "int64": lambda chance: chance.choice([-(2**63), 2**63 - 1, chance.randrange(-99, 99)]),
    "float64": lambda chance: chance.choice([*FLOATS, chance.random() * 10 ** chance.randrange(-9, 20)]),
    "float32": lambda chance: chance.choice([0.1, 3.4e38, 1e-45, chance.random()]),
    "decimal(20,10)": lambda chance: Decimal(chance.choice([0, 1, -(10**20) + 1, 15 * 10**9])).scaleb(-10),
    "date": lambda chance: moment(chance).date(),
    "timestamp": moment,
    "instant": lambda chance: moment(chance).replace(tzinfo=UTC),
}
NESTED = FLAT | {
    "bytes": lambda chance: chance.randbytes(chance.randrange(4)),
    "list<text>": lambda chance: [maybe(chance, text) for _ in range(chance.randrange(3))],
    "map<int64, list<date>>": lambda chance: [(key, [date(2020, 1, 2)]) for key in range(chance.randrange(3))],
    "record<a: text, b: float64>": lambda chance: {"a": maybe(chance, text), "b": maybe(chance, FLAT["float64"])},
    "list<record<a: int64>>": lambda chance: [maybe(chance, lambda _: {"a": 1}) for _ in range(chance.randrange(3))],
}


def maybe(chance, make):
    return None if chance.random() < 0.2 else make(chance)


def random_table(chance, makers, rows=12):
    kinds = chance.choices(["text", "text", *makers], k=chance.randint(1, 4))
    fields = as_fields({f"f{index}{chance.choice(PIECES)}x": kind for index, kind in enumerate(kinds)})
    count = chance.randrange(rows)
    columns = [[maybe(chance, makers[kind]) for _ in range(count)] for kind in kinds]
    return fields, pa.table(columns, schema=arrow_schema(fields)).slice(chance.randrange(2))


def random_scheme(chance):
    return tr.Delimited(
        sep=chance.choice([",", "\t", "::", "é", "-"]),
        header=chance.random() < 0.5,
        null=chance.choice(["", "\\N", "1"]),
        comment=chance.choice([None, "#"]),
        encoding=chance.choice(["utf-8", "utf-8", "utf-16"]),
    )


@pytest.fixture
def small_pieces(monkeypatch):
    """Let a test put the edges of blocks and windows anywhere."""

    def shrink(chance):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", chance.choice([1, 3, 7, 20, 1000]))
        monkeypatch.setattr(volume, "KERNEL_BYTES", chance.choice([0, math.inf]))
        monkeypatch.setattr(blocks, "_PEEK_BYTES", chance.choice([1, 2, 100]))
        monkeypatch.setattr(quoting, "_WINDOW_BYTES", chance.choice([1, 2, 3, 100]))

    return shrink


@pytest.mark.parametrize(
    ("scheme", "makers"), [(random_scheme, FLAT), (lambda _: tr.JsonLines(), NESTED), (lambda _: tr.Parquet(), NESTED)]
)
def test_what_is_written_reads_back(tmp_path, small_pieces, scheme, makers):
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        small_pieces(chance)
        fields, table = random_table(chance, makers)
        content, reader = written(scheme(chance), fields, table)
        rows = clean(save(tmp_path / "file", content), reader, size=chance.choice([40, 1000]))
        assert repr(rows) == repr([tuple(row.values()) for row in table.to_pylist()]), (seed, content)


def reference_parse(content):
    """Two columns of CSV, one record at a time: rows, and the offsets of bad lines."""
    cell = r'"(?:[^"]|"")*"|[^",\r\n][^,\r\n]*|'
    record, line = (
        re.compile(rf"((?:{cell})(?:,(?:{cell}))*)(?:\r\n|\r|\n|\Z)"),
        re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)"),
    )
    rows, bad, position = [], [], 0
    while position < len(content):
        found = record.match(content, position) if content[position] != "#" else None
        values = re.findall(rf"({cell}),", found[1] + ",") if found else []
        if len(values) == 2:
            rows.append(
                tuple(value[1:-1].replace('""', '"') if value[:1] == '"' else value or None for value in values)
            )
        elif content[position] != "#" and (not found or found[1].strip()):
            bad.append(position)
        position = (found or line.match(content, position)).end()
    return rows, bad


def test_any_text_reads_alike_however_it_is_split(tmp_path, small_pieces):
    scheme = tr.Delimited(["a", "b"], sep=",", header=False, comment="#")
    pieces = ["a", "a", ",", ",", '"', '"', "\n", "\n", "\r", " ", '"a",', '"a\n"', ",a\n"]
    for seed in range(ROUNDS * 3):
        chance = random.Random(seed)
        small_pieces(chance)
        content = "".join(chance.choices(pieces + ["#"] * (seed % 2), k=chance.randrange(25)))
        rows, bad = scan(save(tmp_path / "file", content), scheme, size=chance.choice([1, 5, 11, 1000]))
        assert (rows, [line.offset for line in bad]) == reference_parse(content), (seed, content)
        assert [line.line for line in bad] == [len(f"{content[: line.offset]}x".splitlines()) for line in bad]


KERNEL_CELLS = {
    str: [
        "",
        "1",
        "\\N",
        "\\M",
        "é",
        "x" * 31,
        "y" * 33,
        "z" * 200,
        '""',
        '"\\N"',
        '"a,\r\n""b"',
        '"' + "q" * 70 + '"""',
        'a"',
    ],
    int: ["", "0", "-7", "\\N", '"12"', '""', "9" * 18, "9" * 19, "-", "007", "1.5", " 1"],
    float: ["", "0", "-0.0", "0.1", "1.", '"-2.675"', "123456789.12345", "0.1234567890123456789", ".5", "1e3", "1.2.3"],
}


def test_the_kernel_reads_what_numpy_reads(tmp_path, monkeypatch):
    for seed in range(ROUNDS * 2):
        chance = random.Random(seed)
        kinds = chance.choices(list(KERNEL_CELLS), k=3)
        pools = [KERNEL_CELLS[kind][: chance.randint(1, 13)] for kind in kinds]
        widths = chance.choices([3] * 20 + [0, 2], k=chance.randrange(60))
        line_ends = ["\n", "\r\n", "\r"][: chance.randint(1, 3)]
        text = "".join(",".join(map(chance.choice, pools[:width])) + chance.choice(line_ends) for width in widths)
        positions = chance.choices(range(3), k=2)
        scheme = tr.Delimited(
            {"a": kinds[positions[0]], "b": kinds[positions[1]]},
            sep=",",
            header=False,
            null=chance.choice(["", "\\N", None]),
            quote=chance.choice(['"', '"', None]),
            positions=positions,
            width=3,
        )
        monkeypatch.setattr(blocks, "BLOCK_BYTES", chance.choice([100, 10_000]))
        results = []
        for size in (0, math.inf):
            monkeypatch.setattr(volume, "KERNEL_BYTES", size)
            results.append(repr(scan(save(tmp_path / "file", text), scheme)))
        assert results[0] == results[1], seed


def test_small_files_read_together_as_they_do_apart(tmp_path):
    starts = ["a,b\n"] * 9 + ["", "\ufeff", "\ufeffa,b\r\n", "b,a\n", "title\na,b\n", "\na,b\n", '"a","b"\r']
    pieces = ["1,2\n"] * 12 + ['"x\n",y\r', "3,4", "\n", '5,"open\n', 'shut",6\n', '6" ,"open\n', "\ufeff7,8\n"]
    for seed in range(ROUNDS * 2):
        chance = random.Random(seed)
        usual = chance.choice(starts)
        texts = [
            chance.choice([usual] * 30 + starts) + "".join(chance.choices(pieces, k=chance.randrange(3)))
            for _ in range(3)
        ]
        paths = [save(tmp_path / f"half={number // 2}" / str(number), text) for number, text in enumerate(texts)]
        delimited = tr.Delimited(["a", "b"], sep=",", header=chance.choice([None, False]))
        for scheme, path_field in product((delimited, tr.TextLine("line")), (None, "path")):
            apart = [scan(path, scheme, path_field=path_field) for path in paths]
            together = tuple([item for part in parts for item in part] for parts in zip(*apart, strict=True))
            assert scan(paths, scheme, path_field=path_field) == together, (seed, texts)
            halves = [(number // 2,) for number, (rows, _) in enumerate(apart) for _ in rows]
            assert scan(tmp_path, scheme, columns=["half"], partitions={"half": int})[0] == halves, (seed, texts)


def test_lines_are_the_same_however_they_are_split(tmp_path, small_pieces):
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        small_pieces(chance)
        encoding = chance.choice(["utf-8", "latin-1", "utf-16-le"])
        content = "".join(chance.choices(["a", "é", "\n", "\r", "\r\n"], k=chance.randrange(20)))
        expected = [
            (len(content[: line.start()].encode(encoding)), line[1])
            for line in re.finditer(r"(?!\Z)([^\r\n]*)(?:\r\n|\r|\n|\Z)", content)
        ]
        path = save(tmp_path / "file", content.encode(encoding))
        assert clean(path, tr.TextLine(encoding=encoding), size=chance.choice([1, 4, 100])) == expected, (seed, content)


def test_kernels_write_as_arrow_does(monkeypatch):
    floats = [0.0, -0.0, 1e-4, 0.1, -2.5, 99.99, 12345.678, 1e13, 0.000123456789, 9e-5, 1e15, 0.1 + 0.2, math.nan]
    pools = {
        "n": [0, -1, 10, 999, 2**63 - 1, -(2**63), None],
        "text": [*PIECES, "", "x" * 40, None],
    }
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        pools["x"] = [None, round(chance.uniform(-1e4, 1e4), chance.randrange(9)), *floats[: chance.randrange(14)]]
        columns = {name: chance.choices(pool, k=30) for name, pool in pools.items()}
        schema = pa.schema({"n": pa.int64(), "text": pa.string(), "x": pa.float64()})
        batch = pa.record_batch(columns, schema).slice(chance.randrange(12))
        fields = as_fields({"n": int, "text": str, "x": float})
        scheme = chance.choice([tr.JsonLines(), tr.Delimited(), tr.Delimited(sep="::", null="NA")]).for_writing(fields)
        results = []
        for size in (0, math.inf):
            monkeypatch.setattr(volume, "KERNEL_BYTES", size)
            results.append(scheme.lines(batch, fields).to_pylist())
        assert results[0] == results[1], seed
