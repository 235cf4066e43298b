import pytest

from tailrace.cli.main import command_status
from tailrace.jobs.wordcount import wordcount


def counts(path):
    header, *lines = path.read_text().splitlines()
    assert header == "word\tcount"
    return [(word, int(count)) for word, count in (line.split("\t") for line in lines)]


def test_sherlock_holmes(data, engine, tmp_path):
    wordcount(str(data / "text" / "sherlock_holmes.txt"), str(tmp_path / "out.tsv")).run(engine)
    found = counts(tmp_path / "out.tsv")
    assert found[:2] == [("the", 5810), ("and", 3088)]
    assert ("holmes", 467) in found
    assert not any("\ufeff" in word for word, _ in found)


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], [("été", 2), ("42", 1), ("l", 1), ("हिन्दी", 1)]), (["--pattern", r"\d"], [("2", 1), ("4", 1)])],
)
def test_words(engine, tmp_path, options, expected):
    (tmp_path / "in.txt").write_text("\ufeffL'ÉTÉ, été!\r\n\nहिन्दी 42")
    paths = [str(tmp_path / name) for name in ("in.txt", "out.tsv")]
    assert command_status(["run", "wordcount", *paths, "--engine", engine, *options]) == 0
    assert counts(tmp_path / "out.tsv") == expected


def test_the_flow_is_named_for_its_paths():
    assert wordcount("books", "counts.tsv").name == "Word count: books to counts.tsv"


def test_a_folder_holds_tab_separated_parts_and_the_report_charts_them(tmp_path):
    (tmp_path / "in.txt").write_text("007 zebra 007")
    paths = [str(tmp_path / name) for name in ("in.txt", "out")]
    assert command_status(["run", "wordcount", *paths, "--report", str(tmp_path / "run.html")]) == 0
    [part] = (tmp_path / "out").glob("part-*")
    assert counts(part) == [("007", 2), ("zebra", 1)]
    assert "zebra" in (tmp_path / "run.html").read_text()
