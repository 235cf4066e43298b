"""The kernel for JSON lines, held to the reader in Python."""

import base64
import json
import math
import random
from collections import Counter
from datetime import date

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.plan import types as t
from tailrace.plan.declared import as_fields, as_type
from tailrace.schemes.jsonlines import by_kernel
from tailrace.schemes.jsonlines import reading as json_reading
from tailrace.schemes.jsonlines.binary import from_base64, to_base64
from tailrace.schemes.text import volume
from tests.formats.helpers import save, scan
from tests.formats.test_properties import ROUNDS

JSON_KEYS = ["a", "ab", "é", 'q"']
JSON_VALUES = {
    str: ['"a"', '""', '"é😀 and more than eight bytes"', r'"\"\\\/\b\f\n\r\t"', r'"\u0000\u00e9\u8A9e\ud83d\uDE00"'],
    int: ["0", "-7", "9223372036854775807", "-9223372036854775808", "12"],
    float: ["0", "-0.0", "1.5", "1e3", "-2.5E-7", "0.30000000000000004", "123456789012345678901234567890"],
    bool: ["true", "false"],
    date: ['"2024-02-29"', '" 2024-1-5"'],
    "decimal(6,2)": ["1.005", "-3", "1e2", '" 2.5"'],
    "float32": ["0.1", "16777217"],
    "int32": ["7.0", "-2147483648", "10.0"],
    bytes: ['"AP8="', '""', '"/w=="', '"YWJj"', '"YWJjZA=="', r'"+\/+/"'],
}
JSON_FAULTS = [
    *("-0", "01", "1.", ".5", "1e", "+1", "1.0", "1e999", "9223372036854775808", "NaN", '"NaN"', "tru", "nul", "[1]"),
    *('{"a":1}', r'"\ud83d"', r'"\ude00\ud83d"', r'"\u12"', r'"\x41"', '"\t"', '"open', '"2023-02-29"', "", "1 1", "7"),
]


JSON_FAULTS += ["[", "]", "[1,]", "[,1]", "[1 2]", "[1}", "{,}", '{"a"}', '{"a":}', "{1:1}", "{]", "[" * 70 + "]" * 70]
JSON_FAULTS += ['{"a": 1, "b": {"a": 2}, "\\u0061": 3}', r'["\u001f", "\u0022"]', '"caf\udce9"', "-0.0", "1.00"]
MAP_KEYS = {
    str: ["a", "é", "", "a b"],
    int: ["1", "-2", " 3", "1" * 18, "01"],
    date: ["2024-02-29", "2024-1-5", "2024-01-05"],
}


def json_type(chance, depth):
    shape = chance.random() if depth else 1
    if shape < 0.2:
        return [json_type(chance, depth - 1)]
    if shape < 0.3:
        return chance.choice(list(MAP_KEYS)), json_type(chance, depth - 1)
    if shape < 0.5:
        return {name: json_type(chance, depth - 1) for name in chance.sample(JSON_KEYS, chance.randint(1, 3))}
    return chance.choice(list(JSON_VALUES))


def declared(kind):
    if isinstance(kind, dict):
        return t.Record(as_fields({name: declared(inner) for name, inner in kind.items()}))
    if isinstance(kind, tuple):
        return t.Map(*map(declared, kind))
    return t.List(declared(kind[0])) if isinstance(kind, list) else as_type(kind)


def json_value(chance, kind):
    gap = chance.choice(["", "", " ", "\t "])
    if chance.random() < 0.1:
        return chance.choice(JSON_FAULTS) if chance.random() < 0.08 else "null"
    if kind is str and chance.random() < 0.2:
        return json_value(chance, json_type(chance, 2))
    if isinstance(kind, tuple):
        return json_object(chance, dict.fromkeys(MAP_KEYS[kind[0]][chance.randrange(2) :], kind[1]), gap)
    if isinstance(kind, list):
        return f"[{gap}{f'{gap},{gap}'.join(json_value(chance, kind[0]) for _ in range(chance.randrange(4)))}{gap}]"
    return json_object(chance, kind, gap) if isinstance(kind, dict) else chance.choice(JSON_VALUES[kind])


def json_object(chance, fields, gap):
    pairs = [pair for pair in fields.items() if chance.random() < 0.9]
    pairs += [("other", json_type(chance, 3))] * (chance.random() < 0.1)
    pairs += [chance.choice(list(fields.items()))] * (chance.random() < 0.03)
    if chance.random() < 0.2:
        chance.shuffle(pairs)
    members = (f"{json.dumps(key)}{gap}:{gap}{json_value(chance, kind)}" for key, kind in pairs)
    return f"{{{gap}{f'{gap},{gap}'.join(members)}{gap}}}"


def json_line(chance, fields):
    gap = chance.choice(["", "", " ", "\t "])
    ending = chance.choice(["}"] * 200 + ["", ",}", "} x", "}{}", "},", "}}"])
    return f"{gap}{json_object(chance, fields, gap)[:-1]}{ending}{gap}" + chance.choice(["\n", "\n", "\r\n", "\n \n"])


@pytest.mark.parametrize("depth", [0, 3])
def test_the_json_kernel_reads_as_python_does(tmp_path, monkeypatch, depth):
    monkeypatch.setattr(json_reading, "_read_clean", lambda *_: None)
    counts = Counter()

    def read_block(*arguments, original=by_kernel.read_block):
        if partial := original(*arguments):
            counts.update(read=len(partial.lines), left=len(partial.other_lines))
        return partial

    monkeypatch.setattr(by_kernel, "read_block", read_block)
    for seed in range(ROUNDS * 4):
        chance = random.Random(seed)
        fields = {name: json_type(chance, depth) for name in JSON_KEYS}
        lines = "".join(json_line(chance, fields) for _ in range(chance.randrange(1, 8)))
        path = save(tmp_path / "file", lines.encode(errors="surrogateescape"))
        scheme = tr.JsonLines(declared(fields).fields).replace(guessed=chance.random() < 0.3, mixed=JSON_KEYS[:2])
        columns, results = chance.choice([None, None, [], JSON_KEYS[1:2]]), []
        for size in (0, math.inf):
            monkeypatch.setattr(volume, "KERNEL_BYTES", size)
            results.append(repr(scan(path, scheme, columns=columns)))
        assert results[0] == results[1], seed
    assert counts["read"] > counts["left"] > ROUNDS


def test_one_odd_line_leaves_the_others_to_the_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(volume, "KERNEL_BYTES", 0)
    decoded, decode = [], json_reading.decode_object
    monkeypatch.setattr(json_reading, "decode_object", lambda line, *rest: decoded.append(line) or decode(line, *rest))
    lines = ['{"m": {"a": 1.0}, "s": {"x": [1, "\\u00e9\\/"]}}', '{"m": {"a": 1, "a": 2}}', '{"m": ', '{"s": 1.50}']
    rows, bad = scan(save(tmp_path / "file", "\n".join(lines)), tr.JsonLines({"m": dict[str, int], "s": str}))
    assert rows == [([("a", 1)], '{"x":[1,"é/"]}'), ([("a", 2)], None), (None, "1.50")]
    assert [line.line for line in bad] == [3]
    assert decoded == [line.encode() for line in lines[1:3]]


@pytest.mark.parametrize(("keys", "by_the_kernel"), [(60, True), (250, False)])
def test_lines_that_lack_most_keys(tmp_path, monkeypatch, keys, by_the_kernel):
    monkeypatch.setattr(volume, "KERNEL_BYTES", 0)
    taken, read_block = [], by_kernel.read_block
    monkeypatch.setattr(by_kernel, "read_block", lambda *given: taken.append(read_block(*given)) or taken[-1])
    fields = {f"k{key}": str for key in range(keys)}
    objects = [{f"k{number * 7 % keys}": f"é{number}"} for number in range(2000)]
    rows, bad = scan(save(tmp_path / "file", "\n".join(map(json.dumps, objects))), tr.JsonLines(fields))
    assert (rows, bad) == ([tuple(map(each.get, fields)) for each in objects], [])
    assert (taken[0] is not None) == by_the_kernel


@pytest.mark.parametrize("rows", [0, 1, 500])
def test_columns_of_base64_are_as_in_python(rows):
    chance = random.Random(rows)
    values = [chance.choice([None, *map(chance.randbytes, range(8))]) for _ in range(rows + 3)]
    spelt = [None if value is None else base64.b64encode(value).decode() for value in values]
    assert to_base64(pa.array(values, pa.binary())[3:]).to_pylist() == spelt[3:]
    unfit = ["A", "AA=", "=", "AA==AA==", "A A=", "éAA", "AAAA\n"]
    assert from_base64(pa.array(spelt + unfit)[3:]).to_pylist() == values[3:] + [None] * len(unfit)
