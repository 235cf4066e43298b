import gzip
import lzma
import subprocess
import sys

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.plan.declared import as_fields
from tests.formats.helpers import clean, fields, save, scan, written


def test_fields_can_be_named(tmp_path):
    path = save(tmp_path / "a.txt", "x\ny\n")
    assert fields(path, tr.TextLine(["at", "text"])) == "at: int64, text: text"
    assert clean(path, tr.TextLine("text")) == [("x",), ("y",)]


@pytest.mark.parametrize("columns", [["line"], ["offset"], []])
def test_a_line_that_does_not_decode_is_bad_whatever_is_read(tmp_path, columns):
    rows, [bad] = scan(save(tmp_path / "a.txt", b"fine\ncaf\xe9\nfine\n"), columns=columns)
    assert (len(rows), bad.line, bad.offset, bad.raw) == (2, 2, 5, "caf\\xe9")


def test_offsets_count_the_bytes_of_the_encoding(tmp_path):
    path = save(tmp_path / "a.txt", "é\nb\n".encode("utf-16"))
    assert clean(path, tr.TextLine(encoding="utf-16")) == [(0, "é"), (6, "b")]


def test_writing():
    table, kinds = pa.table({"offset": [0, None], "line": ["a", "b"]}), as_fields({"offset": int, "line": str})
    assert written(tr.TextLine(), kinds, table)[0] == b"a\nb\n"
    assert written(tr.TextLine(sink_fields=["line", "offset"]), kinds, table)[0] == b"a\t0\nb\t\n"
    with pytest.raises(tr.OutputError, match="holds a line break"):
        written(tr.TextLine(), as_fields(["a"]), pa.table({"a": ["x\ny"]}))


def test_small_files_load_neither_pandas_nor_a_kernel(tmp_path):
    save(tmp_path / "a.txt", "x\n")
    save(tmp_path / "a.csv", 'n,f,s,day\n1,1e-07,"a ""b""",31/01/2024\n')
    script = (
        "import sys, tailrace as tr\n"
        "names = [('a.txt', 'b.txt'), ('a.csv', 'b.jsonl'), ('b.jsonl', 'b.parquet'), ('b.parquet', 'b.tsv')]\n"
        "for source, sink in names: tr.Flow('copy', tr.read(source).write(sink)).run()\n"
        "print({'pandas', 'llvmlite'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "pack", "cause"),
    [("a.csv", gzip.compress, "gzip"), ("a.jsonl", gzip.compress, "gzip"), ("a.txt.xz", lzma.compress, "xz")],
)
def test_a_compressed_file_under_another_name_is_called_that(tmp_path, name, pack, cause):
    (tmp_path / name).write_bytes(pack(b'{"a": 1}\n' * 100))
    with pytest.raises(tr.TailraceError, match=f"compressed with {cause}"):
        tr.read(tmp_path / name, tr.TextLine() if cause == "xz" else None, trap=tmp_path / "bad.jsonl").rows()
