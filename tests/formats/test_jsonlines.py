import json
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.plan.declared import as_fields
from tailrace.schemes.text import samples, volume
from tests.formats.helpers import clean, fields, save, scan, written


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        (["1", "null"], "int64", [1, None]),
        (["1", "2.5", '"Infinity"'], "float64", [1.0, 2.5, float("inf")]),
        (["18446744073709551616"], "decimal(38,0)", [Decimal(2**64)]),
        (["9007199254740993", "0.5"], "text", ["9007199254740993", "0.5"]),
        (['"a"', "1.10", '{"b": [true]}'], "text", ["a", "1.10", '{"b":[true]}']),
        (['"2024-01-05"'], "text", ["2024-01-05"]),
        (["[]", "[1]"], "list<int64>", [[], [1]]),
        (['{"a": 1}', '{"b": "x"}'], "record<a: int64, b: text>", [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
        (['{"a": 1, "A": 2}'], "map<text, int64>", [[("a", 1), ("A", 2)]]),
        (["{}"], "map<text, text>", [[]]),
    ],
)
def test_guessed_types_lose_nothing(tmp_path, values, kind, read):
    path = save(tmp_path / "a.jsonl", "".join(f'{{"v": {value}}}\n' for value in values))
    assert (fields(path), clean(path)) == (f"v: {kind}", [(value,) for value in read])


DECLARED = tr.JsonLines({"n": int, "f": float, "s": str, "day": date, "r": {"tags": list[str]}})
LINES = {
    '{"n": 1.0, "other": {"deep": [1]}}': (1, None, None, None, None),
    '{"f": 1, "day": "2024-01-05", "r": {}}': (None, 1.0, None, date(2024, 1, 5), {"tags": None}),
    ' {"s": "\\ud83d\\ude00", "r": {"tags": [null]}} ': (None, None, "😀", None, {"tags": [None]}),
    '{"s": 5}': (None, None, "5", None, None),
    '{"n": 1, "n": 2}': (2, None, None, None, None),
    '{"n": "1"}': '"1" in the field "n" is not int64',
    '{"n": true}': "true in the field",
    '{"n": 1.5}': "1.5 in the field",
    '{"n": 9223372036854775808}': "is not int64",
    '{"f": 1e400}': "is not float64",
    '{"f": Inf}': "not JSON",
    '{"day": "2024-02-30"}': "is not date",
    '{"r": {"tags": "x"}}': 'the field "r.tags" is not list<text>',
    '{"s": "\\udc00"}': "is not text",
    '{"n": 1}{"n": 2}': "not JSON: Extra data",
    '{"n": 1': "not JSON",
    "[1]": "not a JSON object",
    "null": "not a JSON object",
    '{"other": ' + "[" * 100_000 + "]" * 100_000 + "}": "nests too deeply",
}


@pytest.mark.parametrize("neighbour", ["{}", "broken"])
@pytest.mark.parametrize(("line", "expected"), LINES.items(), ids=lambda value: str(value)[:30])
def test_a_line_means_the_same_among_good_lines_and_bad(tmp_path, line, expected, neighbour):
    rows, bad = scan(save(tmp_path / "a.jsonl", f"{line}\r\n\n{neighbour}\n"), DECLARED)
    assert len(rows) + len(bad) == 2
    if isinstance(expected, tuple):
        assert rows[0] == expected
    else:
        assert (bad[0].line, bad[0].raw) == (1, line)
        assert expected in bad[0].reason


@pytest.mark.parametrize(("late", "reason"), [('{"r": {"b": 1}}', 'key "r.b"'), ('{"s": 1}', "is not text as in the")])
def test_a_late_row_that_contradicts_the_rest_is_bad(tmp_path, monkeypatch, late, reason):
    monkeypatch.setattr(samples, "SAMPLE_BYTES", 100)
    rows, [bad] = scan(save(tmp_path / "a.jsonl", '{"s": "x", "r": {"a": 1}}\n' * 50 + late))
    assert len(rows) == 50
    assert reason in bad.reason


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ('[{"a": 1}, {"a": 2}]', "not a JSON object"),
        ('[{"a": 1},\r\n{"a": 2}]\r\n', "a document of several lines"),
        (json.dumps([{"a": 1}, {"a": 2}], indent=2), "a document of several lines"),
        (json.dumps({"a": 1}, indent=2), "a document of several lines"),
    ],
)
def test_a_json_document_is_not_taken_for_lines(tmp_path, document, cause):
    with pytest.raises(tr.SourceError, match=f"should hold an object a line.*{cause}"):
        fields(save(tmp_path / "a.json", document))


@pytest.mark.parametrize(
    ("declared", "line", "message"),
    [
        ({"A": float}, '{"a": 1.5}', 'no key "A", but have "a"'),
        ({"user_id": int}, '{"userId": 1}', 'no key "user_id", but have "userId"'),
        ({"at": "list<record<lat: float64>>"}, '{"at": [{"Lat": 1}]}', 'no key "at.lat", but have "at.Lat"'),
    ],
)
def test_a_key_that_is_spelled_another_way_is_refused(tmp_path, declared, line, message):
    save(tmp_path / "in/a.jsonl", "{}")
    save(tmp_path / "in/b.jsonl", f"broken\n{line}")
    with pytest.raises(tr.SourceError, match=f"b.jsonl have {message}"):
        scan(tmp_path / "in", tr.JsonLines(declared))


def test_keys_may_differ_only_in_spelling(tmp_path):
    path = save(tmp_path / "a.jsonl", '{"id": 1, "_id": 2, "e": 3}')
    assert clean(path, tr.JsonLines({"id": int, "e": int, "E": int, "absent": int})) == [(1, 3, None, None)]


def test_what_is_written_is_standard_json():
    table = pa.table(
        {
            'a"b': ["\x01\n\\é"],
            "f": [float("nan")],
            "b": [b"\xff"],
            "m": pa.array([[(1, 2)]], pa.map_(pa.int64(), pa.int64())),
        }
    )
    content, _ = written(tr.JsonLines(), as_fields({'a"b': str, "f": float, "b": bytes, "m": dict[int, int]}), table)
    assert json.loads(content, parse_constant=pytest.fail) == {
        'a"b': "\x01\n\\é",
        "f": "NaN",
        "b": "/w==",
        "m": {"1": 2},
    }


@pytest.mark.parametrize("kernel_bytes", [0, 1 << 60])
def test_two_spellings_of_one_map_key_make_a_bad_line(tmp_path, monkeypatch, kernel_bytes):
    monkeypatch.setattr(volume, "KERNEL_BYTES", kernel_bytes)
    path = save(tmp_path / "file", '{"m": {"1": "y", "01": "z"}}\n{"m": {"1": "y", "02": "z"}}\n')
    rows, [bad] = scan(path, tr.JsonLines({"m": dict[int, str]}))
    assert rows == [([(1, "y"), (2, "z")],)]
    assert (bad.line, bad.reason) == (1, '"1" and "01" in the field "m" are the same key')
