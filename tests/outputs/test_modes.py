"""What an output looks like, and what may be replaced."""

import gzip
import json
import os
import shutil
import stat

import pytest

import tailrace as tr
from tailrace.errors import OutputError, PlanError, RowError
from tests.outputs.helpers import days, held, leftovers, numbers, tree, write

SHAPES = ["out.csv", "out"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fail_on(value):
    def check(row):
        if row["n"] == value:
            raise ValueError("no")
        return row

    return check


def test_the_path_decides_between_a_file_and_a_folder(tmp_path, engine):
    rows = numbers(1, 2)
    tr.Flow("shapes", *(rows.write(path) for path in ["a.csv", "b.jsonl.gz", "c", "d.csv.gz/"])).run(engine=engine)
    assert sorted(os.listdir()) == [".tailrace", "a.csv", "b.jsonl.gz", "c", "d.csv.gz"]
    assert sorted(os.listdir(".tailrace")) == ["a.csv.manifest", "b.jsonl.gz.manifest"]
    assert len(gzip.decompress((tmp_path / "b.jsonl.gz").read_bytes()).splitlines()) == 2
    for folder, extension in [("c", ".parquet"), ("d.csv.gz", ".csv.gz")]:
        marker, *parts = sorted(os.listdir(folder))
        assert marker == "_SUCCESS"
        assert all(part.startswith("part-0") and part.endswith(extension) for part in parts)
    assert [held(path) for path in ["a.csv", "b.jsonl.gz", "c", "d.csv.gz"]] == [[1, 2]] * 4


def test_an_output_without_rows_keeps_its_fields(engine):
    nothing = days(a=[1]).filter(tr.col("n") > 1)
    sinks = [nothing.write("a.parquet"), nothing.write("b"), nothing.write("c", partition_by="day")]
    assert tr.Flow("empty", *sinks).run(engine=engine).written == {"a.parquet": 0, "b": 0, "c": 0}
    for path in ["a.parquet", "b", "c"]:
        assert (tr.read(path).fields, tr.read(path).rows()) == (nothing.fields, [])
    write(days(b=[2]), "c", partition_by="day", mode="append")
    assert sorted(os.listdir("c")) == ["_SUCCESS", "day=b"]


@pytest.mark.parametrize("path", SHAPES)
def test_our_own_output_is_replaced(path):
    write(numbers(1), path)
    write(numbers(2, 3), path)
    assert held(path) == [2, 3]
    assert not leftovers(".")


@pytest.mark.parametrize("path", SHAPES)
def test_a_failed_run_leaves_the_old_output(path, engine):
    write(numbers(7), path)
    before = tree(".")
    failing = numbers(1, 2, 3).map(fail_on(3), {"n": int})
    with pytest.raises(RowError, match='flow "two"'):
        tr.Flow("two", numbers(4).write("new/deep/other.csv"), failing.write(path, mode="replace")).run(engine=engine)
    assert tree(".") == before


@pytest.mark.parametrize("foreign", ["out.csv", "out/notes.txt", "out/_SUCCESS"])
def test_what_others_wrote_is_refused_until_replace(tmp_path, foreign):
    (tmp_path / foreign).parent.mkdir(exist_ok=True)
    (tmp_path / foreign).write_text("mine")
    path, before = foreign.partition("/")[0], tree(".")
    with pytest.raises(OutputError, match=r'did not write it.*mode="replace"'):
        write(numbers(1), path)
    assert tree(".") == before
    write(numbers(1), path, mode="replace")
    assert held(path) == [1]
    assert b"mine" not in tree(".").values()


def test_a_changed_output_is_refused(tmp_path):
    write(numbers(1), "out.csv")
    (tmp_path / "out.csv").write_text("n\n2\n")
    with pytest.raises(OutputError, match="has changed since"):
        write(numbers(3), "out.csv")
    write(numbers(1), "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(OutputError, match=r"has changed since Tailrace wrote it \(notes.txt\)"):
        write(numbers(3), "out")


def test_a_file_put_in_the_place_of_a_removed_output_is_not_ours(tmp_path):
    write(numbers(1), "out.csv")
    os.remove("out.csv")
    (tmp_path / "out.csv").write_text("n\n1\n")
    with pytest.raises(OutputError):
        write(numbers(3), "out.csv")


def test_hidden_files_of_others_stay(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/.gitignore").write_text("*")
    write(numbers(1), "out")
    write(numbers(2), "out")
    assert held("out") == [2]
    assert (tmp_path / "out/.gitignore").read_text() == "*"


def test_a_moved_folder_is_still_ours():
    write(numbers(1), "out")
    shutil.move("out", "moved")
    write(numbers(2), "moved")
    assert held("moved") == [2]


@pytest.mark.parametrize("options", [{"path": "out.csv"}, {"path": "out"}, {"path": "out", "partition_by": "day"}])
def test_keep_refuses_any_existing_output(options, engine):
    write(days(a=[1]), **options, mode="keep")
    with pytest.raises(OutputError, match='its mode is "keep"'):
        write(days(b=[2]), **options, mode="keep", engine=engine)
    assert held(options["path"]) == [1]


def test_append_adds_parts_after_the_others(engine):
    for value in [3, 1, 2]:
        write(numbers(value), "out", mode="append", engine=engine if value == 1 else "local")
    assert [row["n"] for row in tr.read("out").rows()] == [3, 1, 2]
    with pytest.raises(OutputError, match="cannot be added"):
        write(days(a=[1]), "out", mode="append")
    write(numbers(9), "out")
    assert held("out") == [9]


def test_appending_does_not_adopt_the_files_of_others(tmp_path):
    (tmp_path / "out.csv").mkdir()
    (tmp_path / "out.csv/theirs.csv").write_text("n\n1\n")
    write(numbers(2), "out.csv/", mode="append")
    assert held("out.csv") == [1, 2]
    with pytest.raises(OutputError, match=r"theirs\.csv"):
        write(numbers(3), "out.csv/")


def test_partitions_that_the_run_would_not_write(engine):
    write(days(a=[1], b=[2]), "out", partition_by="day")
    before = tree(".")
    with pytest.raises(OutputError, match=r'day=a.*mode="partitions"'):
        tr.Flow("f", numbers(0).write("first.csv"), days(b=[3]).write("out", partition_by="day")).run()
    assert tree(".") == before
    write(days(b=[3], c=[4]), "out", engine, partition_by="day", mode="partitions")
    assert held("out") == [1, 3, 4]
    write(days(a=[5], b=[6], c=[7]), "out", partition_by="day")
    assert held("out") == [5, 6, 7]
    write(days(), "out", partition_by="day", mode="partitions")
    assert held("out") == [5, 6, 7]
    write(days(c=[8]), "out", partition_by="day", mode="replace")
    assert sorted(os.listdir("out")) == ["_SUCCESS", "day=c"]


@pytest.mark.parametrize(
    ("source", "output"), [("data", "data"), ("data", "./data/"), ("link", "data"), ("data", "link"), ("data", "..")]
)
def test_replacing_an_input_is_refused(source, output):
    write(numbers(1), "data")
    os.symlink("data", "link")
    before = tree(".")
    with pytest.raises(OutputError, match="because the flow reads"):
        write(tr.read(source), output, mode="replace")
    assert tree(".") == before


def test_replacing_the_folder_around_an_input_is_refused(engine):
    write(numbers(1), "data/in.csv")
    os.symlink("data/in.csv", "link.csv")
    for source, output in [("data/in.csv", "data"), ("link.csv", "data"), ("link.csv", "data/in.csv")]:
        with pytest.raises(OutputError, match="because the flow reads"):
            write(tr.read(source), output, engine, mode="replace")
    assert held("data/in.csv") == [1]


def test_one_partition_may_be_made_from_another():
    write(days(a=[1]), "out", partition_by="day")
    first = tr.read("out/day=a").select("n")
    write(first.assign(day=tr.lit("b")), "out", partition_by="day", mode="partitions")
    assert held("out") == [1, 1]
    with pytest.raises(OutputError, match="because the flow reads"):
        write(first.assign(day=tr.lit("a")), "out", partition_by="day", mode="partitions")


def test_the_working_folder_is_never_replaced(tmp_path):
    (tmp_path / "job.py").touch()
    with pytest.raises(OutputError, match="working folder"):
        write(numbers(1), "./", mode="replace")
    assert os.listdir() == ["job.py"]


def test_a_file_and_a_folder_trade_places_only_with_replace():
    write(numbers(1), "out.csv/")
    with pytest.raises(OutputError, match="exists as a folder"):
        write(numbers(2), "out.csv")
    write(numbers(2), "out.csv", mode="replace")
    assert os.path.isfile("out.csv")
    write(numbers(3), "out.csv/", mode="replace")
    assert held("out.csv/") == [3]


@pytest.mark.parametrize("path", SHAPES)
def test_links_and_permissions_survive(path):
    write(numbers(1), path)
    os.chmod(path, 0o700)
    os.symlink(path, f"to-{path}")
    write(numbers(2), f"to-{path}")
    assert os.path.islink(f"to-{path}")
    assert (held(path), stat.S_IMODE(os.stat(path).st_mode)) == ([2], 0o700)


def test_replacing_never_follows_a_link_out_of_the_folder(monkeypatch):
    monkeypatch.setattr("tailrace.storage.staging.Staging.can_exchange", False)
    write(numbers(1), "precious")
    os.mkdir("out")
    os.symlink("../precious", "out/link")
    write(numbers(2), "out", mode="replace")
    assert (held("precious"), held("out")) == ([1], [2])


def test_a_name_as_long_as_the_file_system_allows():
    path = "x" * 251 + ".csv"
    write(numbers(1), path)
    write(numbers(2), path)
    assert held(path) == [2]


def test_a_manifest_of_a_later_format_is_refused(tmp_path):
    write(numbers(1), "out")
    manifest = json.loads((tmp_path / "out/_SUCCESS").read_text())
    assert manifest["tailrace"] == 1
    (tmp_path / "out/_SUCCESS").write_text(json.dumps({**manifest, "tailrace": 2}))
    with pytest.raises(OutputError, match="format version 2"):
        write(numbers(2), "out")
    assert held("out") == [1]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("out", {"mode": "overwrite"}, 'no mode "overwrite"'),
        ("out.csv", {"mode": "append"}, "is for a folder"),
        ("out.csv", {"parts": 2}, "is for a folder"),
        ("out", {"parts": 0}, "whole number"),
        ("out", {"mode": "partitions"}, "needs partition_by"),
        ("out", {"partition_by": "dya"}, 'Did you mean "day"'),
        ("out", {"partition_by": ["day", "n"]}, "every field"),
        ("out.gz", {}, "cannot tell the format"),
        ("out.XLSX", {}, "does not write .xlsx files"),
        ("out.orc/", {"partition_by": "day"}, "does not write .orc files"),
        ("out.csv.zip", {}, "does not write .zip files"),
        ("", {}, "is not a path"),
    ],
)
def test_mistakes_show_when_the_sink_is_built(path, options, message):
    with pytest.raises(PlanError, match=rf"test_modes.py:\d+: write: .*{message}"):
        days(a=[1]).write(path, **options)


@pytest.mark.parametrize("path", ["sales.v2", "2024.01.31", "example.org"])
def test_a_dot_in_a_folders_name_is_no_format(path):
    write(numbers(1), path)
    assert held(path) == [1]


@pytest.mark.parametrize("method", ["trap", "checkpoint"])
def test_no_mode_is_advised_where_none_can_be_given(tmp_path, method):
    (tmp_path / "theirs").write_text("precious")
    with pytest.raises(OutputError, match=r"theirs already exists.*Choose another path, or remove it$"):
        write(getattr(numbers(1), method)("theirs").assign(n=1 // tr.col("n")), "out.csv")


def test_a_rerun_leaves_an_inner_partition_that_it_does_not_write():
    for rows in [("mon", "a", 1), ("mon", "b", 2)], [("mon", "a", 3)]:
        sales = tr.table(rows, {"day": str, "shop": str, "n": int})
        write(sales, "out", partition_by=["day", "shop"], mode="partitions")
    assert held("out") == [2, 3]
