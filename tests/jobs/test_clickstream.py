import gzip
import math
import random
from collections import Counter

import networkx as nx
import pytest

import tailrace as tr
from tailrace.graph import loading
from tests.commands import succeeds, tailrace

ROWS = [
    ("other-search", "Tide", "external", 900),
    ("other-search", "NaN", "external", 400),
    ('"Heroes"', "Heroes", "link", 120),
    ("Heroes", "null", "link", 80),
    ("null", '"Heroes"', "link", 60),
    ("Heroes", "Verdi", "link", 10),
    ("Verdi", "Zoë,_1", "link", 200),
    ("Verdi", "ア", "link", 70),
    ("ア", "Tide", "other", 15),
]
ARTICLES = {
    '"Heroes"': (2, 2, '"Heroes"', '"Heroes"'),
    "Heroes": (3, 3, '"Heroes"', '"Heroes"'),
    "null": (2, 2, '"Heroes"', '"Heroes"'),
    "Verdi": (3, 3, '"Heroes"', "Verdi"),
    "Zoë,_1": (1, 1, '"Heroes"', "Verdi"),
    "ア": (2, 1, '"Heroes"', "Verdi"),
    "Tide": (2, 0, "Tide", "Tide"),
    "NaN": (1, 0, "NaN", "NaN"),
    "other-search": (2, 0, "other-search", "other-search"),
}


def lines(rows, end="\n"):
    return "".join("\t".join(map(str, row)) + end for row in rows).encode()


def run(source, out, *options):
    return succeeds("run clickstream", source, out, *options)


def articles(out):
    rows = tr.read(out / "articles.parquet").rows()
    assert list(rows[0]) == ["title", "degree", "link_degree", "component", "community"]
    return {row.pop("title"): tuple(row.values()) for row in rows}


def table(out, name):
    return [tuple(row.values()) for row in tr.read(out / f"{name}.tsv").rows()]


def outputs(out):
    return articles(out), {path.name: path.read_text() for path in out.glob("*.tsv")}


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "dump.tsv.gz").write_bytes(gzip.compress(lines(ROWS)))
    return tmp_path / "dump.tsv.gz"


def test_every_output(dump, tmp_path, engine):
    out = tmp_path / "out"
    printed = run(dump, out, "--engine", engine).out
    assert articles(out) == ARTICLES
    assert (out / "types.tsv").read_text() == "type\trows\tclicks\nexternal\t2\t1300\nlink\t6\t540\nother\t1\t15\n"
    assert table(out, "top_titles")[:3] == [("Heroes", 3), ("Verdi", 3), ('"Heroes"', 2)]
    assert table(out, "top_link_titles")[3:6] == [("null", 2), ("Zoë,_1", 1), ("ア", 1)]
    assert table(out, "components") == [('"Heroes"', 6), ("NaN", 1), ("Tide", 1)]
    assert table(out, "component_sizes") == [(0, 3), (1, 1)]
    assert table(out, "community_sizes") == [(0, 3), (1, 2)]
    assert table(out, "communities")[3:5] == [("Verdi", 3, True, 1, "Verdi", 3), ("Verdi", 3, True, 2, "Zoë,_1", 1)]
    assert '3 titles: Heroes, "Heroes", null' in printed
    assert "1,300" in printed


@pytest.mark.parametrize(
    "content",
    [
        lines([("prev", "curr", "type", "n"), *ROWS]),
        b"\xef\xbb\xbf" + lines([("Prev", "Curr", "Type", "N"), *ROWS, ()], "\r\n"),
        lines([("n", "prev", "type", "curr"), *((n, a, kind, b) for a, b, kind, n in ROWS)]),
        lines(
            [
                ("prev_id", "curr_id", "n", "prev_title", "curr_title", "type"),
                *(("", 1, n, a, b, kind) for a, b, kind, n in ROWS),
            ]
        ),
        lines((f"{a} ", b, f" {kind.upper()}", n) for a, b, kind, n in ROWS),
    ],
    ids=["header", "windows", "reordered", "2015", "padded"],
)
def test_other_layouts(tmp_path, content):
    (tmp_path / "in.tsv").write_bytes(content)
    run(tmp_path / "in.tsv", tmp_path / "out")
    assert articles(tmp_path / "out") == ARTICLES


def test_a_title_may_be_a_columns_name(tmp_path):
    (tmp_path / "in.tsv").write_bytes(lines([("Type", "N", "link", 2024), *ROWS]))
    run(tmp_path / "in.tsv", tmp_path / "out")
    assert articles(tmp_path / "out") == ARTICLES | dict.fromkeys(["Type", "N"], (1, 1, "N", "N"))


def test_options_choose_the_communities(tmp_path):
    triangles = [(a + side, b + side, "link", 9) for side in "LR" for a, b in ("ab", "bc", "ac")]
    (tmp_path / "in.tsv").write_bytes(
        lines([*triangles, ("x", "aL", "link", 1), ("x", "bL", "link", 1), ("x", "cR", "link", 5)])
    )
    for options, community in [((), "aR"), (("--no-weights",), "aL"), (("--communities", "louvain"), "aR")]:
        run(tmp_path / "in.tsv", tmp_path / "out", *options)
        assert articles(tmp_path / "out")["x"][3] == community
    assert "still moving" in run(tmp_path / "in.tsv", tmp_path / "out", "--rounds", 1).out


def test_a_dump_without_links_and_a_report(tmp_path):
    (tmp_path / "in.tsv").write_bytes(lines(ROWS[:2]))
    run(tmp_path / "in.tsv", tmp_path / "out", "--report", tmp_path / "report.html")
    assert table(tmp_path / "out", "component_sizes") == [(0, 3)]
    assert "Titles by degree" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("bad", "named"),
    [(("a", "b", "link", "many"), "many"), (("a", "b", "link", -1), "n is -1"), (("a", "b"), "line 10")],
)
def test_a_bad_line_is_named_and_nothing_is_written(tmp_path, bad, named):
    (tmp_path / "in.tsv").write_bytes(lines([*ROWS, bad]))
    done = tailrace("run clickstream", tmp_path / "in.tsv", tmp_path / "out")
    assert (done.status, named in done.err, list(tmp_path.glob("out/*"))) == (1, True, [])


def test_too_little_memory_for_kernels_gives_the_same_rows(tmp_path, monkeypatch):
    rng, interned, intern = random.Random(0), [], loading.Loaded._intern
    monkeypatch.setattr(loading.Loaded, "_intern", lambda *given: interned.append(intern(*given)) or interned[-1])
    monkeypatch.setattr("tailrace.graph.interned._BYTES_AN_EDGE", 2000)  # as if the graph were twenty times as large
    starts = (rng.randrange(20_000) for _ in range(loading.SMALL_GRAPH + 1000))
    rows = [(f"t{a}", f"t{a // 20 * 20 + rng.randrange(24)}", "link", rng.randrange(10, 99)) for a in starts]
    (tmp_path / "in.tsv").write_bytes(lines(rows))
    run(tmp_path / "in.tsv", tmp_path / "kernels")
    run(tmp_path / "in.tsv", tmp_path / "duckdb", "-D", "tailrace.memory=150MB", "-D", "tailrace.threads=1")
    assert [each is None for each in interned] == [False, True]
    assert outputs(tmp_path / "kernels") == outputs(tmp_path / "duckdb")


def test_a_real_excerpt(data, tmp_path):
    source, out = data / "clickstream/clickstream-enwiki-2018-10-abridged.tsv.gz", tmp_path / "out"
    run(source, out)
    assert table(out, "types") == [("external", 7029, 5_335_299), ("link", 12_304, 1_381_933), ("other", 667, 83_757)]
    found = articles(out)
    sizes = Counter(component for _, _, component, _ in found.values()).values()
    assert (len(found), len(sizes), table(out, "components")[0][1]) == (15_532, 3316, 3953)
    assert dict(table(out, "component_sizes")) == Counter(math.ceil(math.log10(size)) for size in sizes)
    links = nx.MultiGraph()
    rows = (line.split("\t") for line in gzip.decompress(source.read_bytes()).decode().splitlines())
    links.add_weighted_edges_from((a, b, int(n)) for a, b, kind, n in rows if kind == "link")
    communities = nx.utils.groups({title: found[title][3] for title in links}).values()
    assert nx.community.modularity(links, communities) > 0.98 * 0.953  # NetworKit's PLP


@pytest.mark.parametrize("month", ["2015_02", "2016_02", "2017_01"])
def test_real_older_layouts(data, tmp_path, month):
    source = data / f"clickstream/older-layouts/{month}_en_clickstream.tsv"
    header, *cells = (line.split("\t") for line in source.read_text().splitlines())
    rows = [dict(zip((name.removesuffix("_title") for name in header), each, strict=True)) for each in cells]
    run(source, tmp_path / "out")
    degrees = Counter(row[end] for row in rows for end in ("prev", "curr"))
    assert {title: values[0] for title, values in articles(tmp_path / "out").items()} == degrees
    assert sum(clicks for _, _, clicks in table(tmp_path / "out", "types")) == sum(int(row["n"]) for row in rows)
