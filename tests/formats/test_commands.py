from itertools import pairwise

import pytest

from tailrace.cli.main import command_status
from tests.formats.helpers import save, trapped

SITES = 'id,name,day\n1,"Reef, north",2024-01-31\n2,,\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "sites.csv", SITES)


def test_peek_shows_fields_and_first_rows(capsys):
    assert command_status(["peek", "sites.csv", "-n", "1"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == [["id", "int64"], ["name", "text"], ["day", "date"]]
    assert lines[-2:] == [["1", "Reef,", "north", "2024-01-31"], ["..."]]


def test_converting_through_every_format_keeps_the_rows(tmp_path):
    names = ["sites.csv", "a.tsv.gz", "a.parquet", "a.avro", "folder/", "a.jsonl.zst", "a.csv"]
    for source, sink in pairwise(names):
        assert command_status(["convert", source, sink]) == 0
    assert (tmp_path / "a.csv").read_text() == SITES


def test_options_declare_how_to_read(tmp_path):
    save(tmp_path / "dump", 'title\n"é\t01/02/2024\t-\nshort\n'.encode("cp1252"))
    options = [
        "--format",
        "tsv",
        "--quote",
        "none",
        "--no-header",
        "--skip",
        "1",
        "--encoding",
        "cp1252",
        "--null",
        "-",
    ]
    options += ["--fields", "s: text, day: date, n: decimal(4,1)", "--date-format", "%d/%m/%Y", "--trap", "bad.jsonl"]
    assert command_status(["convert", "dump", "out.jsonl", *options]) == 0
    assert trapped("out.jsonl") == [{"s": '"é', "day": "2024-02-01", "n": None}]
    assert [bad["raw"] for bad in trapped("bad.jsonl")] == ["short"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["convert", "sites.csv", "out.xlsx"], 2, "cannot tell the format of out.xlsx"),
        (["peek", "sites.csv", "--format", "parquet", "--sep", ";"], 2, "--sep does not apply to Parquet"),
        (["peek", "sites.csv", "--format", "parquet"], 1, "sites.csv"),
        (["peek", __file__], 1, "error: read: cannot tell the format"),
        (["convert", __file__, "out.csv"], 1, "--format"),
        (["convert", "sites.csv", "out", "--partition-by", "x"], 1, 'error: write: no field "x"'),
        (["convert", "sites.csv", "x.jsonl", "--trap", "x.jsonl"], 1, "error: write: the output x.jsonl"),
        (["peek", "site.csv"], 1, 'Did you mean "sites.csv"?'),
    ],
)
def test_mistakes_get_one_message(capsys, words, status, message):
    assert command_status(words) == status
    assert message in capsys.readouterr().err
