import bz2
import gzip
import os
import zipfile
from datetime import date

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.schemes.source import Source
from tailrace.schemes.text import blocks, writing
from tailrace.storage import compression
from tailrace.storage.files import absolute, using_default_file_system
from tailrace.storage.partitions import folder_name, partition_of
from tests.formats.helpers import clean, fields, save, scan, tuples

LINES = tr.TextLine("line")
NAMES = ["a.txt", "b.txt", "c,d.txt", "e[1].txt", "e1.txt", "sub/f.txt", "sub/deep/g.txt", "_SUCCESS", ".hid/h.txt"]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    for name in NAMES:
        save(tmp_path / "in" / name, name)
    with zipfile.ZipFile(tmp_path / "pack.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("one.txt", "dir/two.txt", "__MACOSX/._one.txt"):
            archive.writestr(name, name)
        archive.writestr("dir/three.txt.gz", gzip.compress(b"three"))
    monkeypatch.chdir(tmp_path / "in")


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (".", "a.txt b.txt c,d.txt e1.txt e[1].txt sub/deep/g.txt sub/f.txt"),
        ("b.txt , a.txt,", "b.txt a.txt"),
        (["sub/deep/", tr.Tap("a.txt")], "sub/deep/g.txt a.txt"),
        ("{a,b}.txt,sub/*.txt", "a.txt b.txt sub/f.txt"),
        ("{a,{a,b},missing}.txt", "a.txt b.txt"),
        ("c,d.txt", "c,d.txt"),
        ("a.txt,c,d.txt,b.txt", "a.txt c,d.txt b.txt"),
        ("e[1].txt", "e[1].txt"),
        ("e[0-9].txt", "e1.txt"),
        ("?.txt", "a.txt b.txt"),
        ("*/*.txt", "sub/f.txt"),
        ("sub/**/*.txt", "sub/f.txt sub/deep/g.txt"),
        ("_SUCCESS,.h*", "_SUCCESS .hid/h.txt"),
        ("../pack.zip", "three dir/two.txt one.txt"),
        ("../pack.zip/one.txt", "one.txt"),
        ("../*.zip/dir/*.txt", "dir/two.txt"),
    ],
    ids=str,
)
def test_which_files_are_read(paths, expected):
    assert [line for (line,) in clean(paths, LINES)] == expected.split()


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ("a.txt,bb.txt", r'bb.txt does not exist. Did you mean "b.txt"\?'),
        ("*.csv", "no file matches"),
        ("empty", "holds no file to read"),
        ("../pack.zip/on.txt", 'no member "on.txt". Did you mean "one.txt"'),
        ("{a,b}" * 20, "more than 10,000 paths"),
        ("links", "cannot read .*nowhere"),
        ("pipe", "is a pipe or a device"),
        ("loop", "leads back to a folder above it"),
    ],
)
def test_what_cannot_be_listed_is_named(paths, message):
    for folder in ("empty", "links", "loop"):
        os.mkdir(folder)
    os.symlink("gone", "links/nowhere")
    os.mkfifo("pipe")
    os.symlink(".", "loop/again")
    with pytest.raises(tr.SourceError, match=message):
        scan(paths, LINES)


def test_a_name_that_is_not_utf8(tmp_path):
    save(tmp_path / os.fsdecode(b"caf\xe9.txt"), "x")
    assert clean(tmp_path, LINES) == [("x",)]


def test_with_declared_fields_building_needs_no_file(tmp_path):
    for scheme in (LINES, tr.Delimited(["line"]), tr.JsonLines(["line"]), tr.Parquet(["line"])):
        assert fields(tmp_path / "later", scheme) == "line: text"


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a.csv", "b.jsonl"], "differ in format"), (["part-00000"], "cannot tell the format")],
)
def test_a_folder_whose_names_give_no_one_format(tmp_path, names, message):
    for name in names:
        save(tmp_path / name, "x")
    with pytest.raises(tr.PlanError, match=message):
        fields(tmp_path)


def test_sources_read_as_one_need_the_same_fields(tmp_path):
    with pytest.raises(tr.PlanError, match="need the same fields"):
        fields([save(tmp_path / "a.csv", "a,b\n1,2\n"), save(tmp_path / "b.jsonl", '{"a": 1}')])


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [(".gz", gzip.compress), (".bz2", bz2.compress), (".zst", lambda data: pa.compress(data, "zstd", asbytes=True))],
)
def test_compressed_files_may_be_joined_but_not_cut(tmp_path, suffix, compress):
    path, whole = tmp_path / f"a.txt{suffix}", compress(b"one\n") + compress(b"two\n")
    assert clean(save(path, whole), LINES) == [("one",), ("two",)]
    for length in {*range(len(whole))} - {len(compress(b"one\n"))}:
        with pytest.raises(tr.SourceError, match=r"a\.txt"):
            scan(save(path, whole[:length]), LINES)


def test_a_changed_byte_of_a_gzip_file_is_refused_or_harmless(tmp_path):
    path, lines = tmp_path / "a.txt.gz", [f"line {number**3}" for number in range(40)]
    whole, refused = gzip.compress("\n".join(lines).encode()), 0
    for place in range(len(whole)):
        save(path, whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert clean(path, LINES) == [(line,) for line in lines]
        except tr.SourceError:
            refused += 1
    assert refused >= len(whole) - 10  # no checksum covers the header


@pytest.mark.parametrize("suffix", ["gz", "bz2", "zst"])
def test_a_decompressed_stream_is_read_whole_and_closes_its_file(tmp_path, suffix):
    with compression.compressing(pa.OSFile(str(tmp_path / "a"), "w"), f"a.{suffix}") as stream:
        stream.write(b"one\ntwo\n")
    stored = pa.OSFile(str(tmp_path / "a"))
    with compression.decompressing(stored, f"a.{suffix}") as stream:
        assert (stream.read(2), stream.read(), stream.seekable()) == (b"on", b"e\ntwo\n", False)
    assert stored.closed


@pytest.mark.parametrize(("suffix", "decompress"), [("gz", gzip.decompress), ("bz2", bz2.decompress)])
@pytest.mark.parametrize("rows", [0, 30_000])
def test_compressed_output_of_no_piece_or_many(tmp_path, monkeypatch, suffix, decompress, rows):
    monkeypatch.setattr(compression, "_PIECE_BYTES", 1000)
    monkeypatch.setattr(writing, "_SLICE_BYTES", 10_000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    lines, path = [str(number) for number in range(rows)], tmp_path / f"a.txt.{suffix}"
    tr.Flow("write", tr.table({"line": lines}, {"line": str}).write(path)).run()
    assert decompress(path.read_bytes()).decode().splitlines() == [line for (line,) in clean(path, LINES)] == lines


def test_a_damaged_zip_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "payload")
    whole = (tmp_path / "a.zip").read_bytes()
    for damaged in (whole[:-10], whole.replace(b"payload", b"paYload")):
        with pytest.raises(tr.SourceError, match=r"a\.zip"):
            scan(save(tmp_path / "a.zip", damaged), LINES)


def test_small_files_share_a_task_and_a_batch(tmp_path):
    for number in range(100):
        save(tmp_path / f"{number:03}.csv", f"n\n{number}\n")
    source = Source.declare(tmp_path, path_field="file")
    [share] = source.splits(source.files(), 1 << 25)
    [batch] = source.read(share, ["file", "n"])
    assert batch.to_pylist() == [{"file": f"{tmp_path}/{number:03}.csv", "n": number} for number in range(100)]


@pytest.mark.parametrize("value", [None, "", "a/b=c%41", "..", "é\n", "__HIVE_DEFAULT_PARTITION__", "x,y*"])
def test_any_value_survives_a_folder_name(value):
    name = folder_name(".k=", value)
    assert partition_of([name]) == ((".k=", value),)
    assert not name.startswith(".")
    assert not set(name) & set("/\n*,")


def test_fields_from_folders(tmp_path, engine):
    save(tmp_path / "day=2024-01-05/zip=007/n=1/a.csv", "v\nx\n")
    save(tmp_path / "day=2024-01-06/zip=a%2Fb/n=__HIVE_DEFAULT_PARTITION__/a.csv", "v\ny\n")
    assert fields(tmp_path) == fields(tmp_path / "*/*") == "v: text, day: date, zip: text, n: int64"
    assert fields(tmp_path / "day=2024-01-05/zip=007") == "v: text, n: int64"
    assert sorted(tuples(tr.read(tmp_path), engine)) == [
        ("x", date(2024, 1, 5), "007", 1),
        ("y", date(2024, 1, 6), "a/b", None),
    ]


@pytest.mark.parametrize(
    ("value", "other", "kind"),
    [
        ("-12", "0", "int64"),
        ("1", "+2", "text"),
        ("1", str(2**63), "text"),
        ("1", "٢", "text"),
        ("2024-02-29", "0001-01-01", "date"),
        ("2024-02-29", "2023-02-29", "text"),
        ("2024-02-29", "2024-3-1", "text"),
    ],
)
def test_a_folders_field_is_text_unless_every_value_is_plainly_more(tmp_path, value, other, kind):
    for each in (value, other):
        save(tmp_path / f"key={each}/a.csv", "v\nx\n")
    assert fields(tmp_path) == f"v: text, key: {kind}"


def test_escaped_bytes_that_are_not_utf8_stay_apart(tmp_path):
    for each in ("%E8", "%E9"):
        save(tmp_path / f"key={each}/a.csv", "v\nx\n")
    assert tuples(tr.read(tmp_path).select("key"), "local") == [(r"\xe8",), (r"\xe9",)]


def test_a_filter_on_a_folder_keeps_its_files_closed(tmp_path, engine):
    save(tmp_path / "k=1/a.txt", "x")
    save(tmp_path / "k=2/a.txt.gz", "damaged")
    assert tuples(tr.read(tmp_path, LINES, partitions={"k": int}).filter(tr.col("k") == 1), engine) == [("x", 1)]


def test_a_folder_that_does_not_fit_is_named(tmp_path):
    save(tmp_path / "k=one/a.txt", "x")
    with pytest.raises(tr.SourceError, match='"one" in the folder for "k" is not int64'):
        scan(tmp_path, LINES, partitions={"k": int})
    with pytest.raises(tr.SourceError, match='is not in a "other=" folder'):
        scan(tmp_path, LINES, partitions={"other": int})


def test_a_default_file_system(tmp_path):
    path = save(tmp_path / "a.txt", "x")
    with using_default_file_system("hdfs://cluster/"):
        assert absolute("/a/../b") == "hdfs://cluster/b"
        assert absolute("b").startswith("hdfs://cluster/user/")
        assert clean(f"file:{tmp_path}/*.txt", LINES) == clean(f"file://{path}", LINES) == [("x",)]
