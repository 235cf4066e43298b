from pathlib import Path

import pytest

from tailrace.cli.main import command_status
from tests.pipes.helpers import trapped

EXAMPLES = Path(__file__).parent.parent / "examples"
DATA = EXAMPLES / "data"


@pytest.fixture
def run(engine, tmp_path):
    def run(example, *inputs):
        assert (
            command_status(["run", *map(str, [EXAMPLES / example, *inputs, tmp_path / "out"]), "--engine", engine]) == 0
        )
        return {path.stem: path.read_text().splitlines()[1:] for path in (tmp_path / "out").glob("*.csv")}

    return run


def test_weblog(run, tmp_path):
    out = run("weblog.py", DATA / "access.log")
    assert out["pages"] == ["/docs,3", "/,2", "/docs/graphs,1"]
    sessions = [line.split(",") for line in out["sessions"]]
    assert [(ip[-1], start[11:16], hits) for ip, _, start, hits in sessions] == [
        ("1", "09:00", "3"),
        ("1", "11:45", "2"),
        ("7", "09:02", "1"),
        ("9", "09:30", "1"),
    ]
    assert len(trapped(tmp_path / "out" / "bad.jsonl")) == 2


def test_daily(run, tmp_path):
    assert command_status(["convert", str(DATA / "products.csv"), str(tmp_path / "products.avro")]) == 0
    out = run("daily.py", DATA / "orders.csv", tmp_path / "products.avro")
    assert out["totals"] == ["2024-03-04,481.50", "2024-03-05,633.00"]
    assert len(list(tmp_path.glob("out/sales/day=*/*.parquet"))) == 2


def test_email_groups(run):
    out = run("email_groups.py", DATA / "email.txt")
    assert out["groups"] == ["0,4", "4,4"]
    assert [line.split(",")[:2] for line in out["hubs"][::3]] == [["0", "2"], ["4", "4"]]
