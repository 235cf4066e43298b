import json
import re
from xml.etree import ElementTree

import pygraphviz
import pytest

import tailrace as tr
from tailrace import col

AWKWARD = ['"quoted"', "<b>&amp;", "back\\N\\", "a|b]#;`", "new\nline\x01", "日本語"]


def cleaned(sales):
    return sales.filter(col("amount") > 0).assign(each=col("amount") // col("items"))


def sales_flow():
    scheme = tr.Delimited({"shop": str, "amount": int, "items": int})
    north, south = tr.read("north.csv", scheme, trap="bad.jsonl"), tr.read("south.csv", scheme)
    totals = cleaned(north).union(cleaned(south)).group_by("shop").agg(total=col("each").sum())
    return tr.Flow("sales", totals.write("totals.parquet"))


def sales_cascade():
    first = sales_flow()
    best = first.sinks[0].read().map(lambda row: row, {"shop": str, "total": int}).sort(col("total").desc()).limit(3)
    return tr.Cascade("nightly", tr.Flow("best", best.write("best.csv")), first)


@pytest.fixture(autouse=True)
def _in_a_folder_with_no_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawn(work, tmp_path, **options):
    work.draw(tmp_path / "flow.dot", **options)
    return pygraphviz.AGraph(tmp_path / "flow.dot")


def text_of(label):
    return " ".join(re.sub(r"<+[^<>]*>+", " ", label).split())


def test_describe_gives_steps_fields_and_assemblies(tmp_path):
    text = re.sub(r"test_views.py:\d+", "here", sales_cascade().describe())
    for part in (
        'cascade "nightly"\n├── flow "sales"\n│   ├── [1] read north.csv as Delimited',
        "trap    bad.jsonl",
        "[2] filter amount > 0  (here, in cleaned)",
        "in      [2] shop, amount, items\n",
        "out     shop: text, amount: int64, items: int64, each: int64",
        "by shop; total = sum(each)",
        'fields  {"shop": "text", "total": "int64"}',
        '└── flow "best", after "sales"',
        "sort by total descending",
    ):
        assert part in text
    assert not list(tmp_path.iterdir())


LOG = tr.table([("a 1", "x", 2, 3)], {"line": str, "ip": str, "t": int, "new": int})


@pytest.mark.parametrize(
    ("pipe", "text"),
    [
        (LOG.parse("line", r"(\w+) (\d+)", {"a": str, "b": int}), r"parse line with r'(\w+) (\d+)' into a, b"),
        (LOG.split("line", " ", ["a", "b"]), "split line with ' ' into a, b"),
        (LOG.split_rows("line", r"\s", "a"), r"split_rows line with r'\s' into a"),
        (LOG.match_rows(col("line").str.lower(), r"[\w']+", "a"), r"""match_rows lower(line) with r"[\w']+" into a"""),
        (LOG.select(a=col("ip").cast(int, strict=False)), "select a = or_null(cast(ip, int64))"),
        (LOG.agg(n=tr.count()), "agg n = count()"),
        (LOG.agg(a=col("ip").first(order_by=col("t").desc())), "agg a = first(ip order by t descending)"),
        (LOG.select(n=tr.count().over("ip")), "select n = count() over (partition by ip)"),
        (LOG.select(n=col("t").lag().over(order_by=["ip", "new"])), "select n = lag(t, 1) over (order by ip, new)"),
        (LOG.select(n=tr.rank().over(order_by=["ip", "line"])), "select n = rank() over (order by ip, line)"),
        (
            LOG.select(n=col("new").sum().over("ip", -col("t"), rows=(None, 0))),
            "select n = sum(new) over (partition by ip order by negate(t) rows (None, 0))",
        ),
    ],
)
def test_describe_shows_a_step_as_it_was_written(pipe, text):
    assert f"[2] {text}  (" in tr.Flow("log", pipe.write("out")).describe()


def test_the_sinks_json_can_declare_fields():
    flow = sales_flow()
    fields = json.loads(flow.describe(json=True))["totals.parquet"]
    assert tr.table([], fields).fields == flow.sinks[0].node.fields


def test_explain_gives_each_engines_sql_and_where_python_runs():
    local, spark = (sales_cascade().explain(engine) for engine in ("local", "spark"))
    assert 'flow "sales", on the local engine' in local
    assert 'flow "best", on the spark engine' in spark
    assert local.replace("local engine", "spark engine") != spark
    for text in (local, spark):
        assert "GROUP BY" in text
        assert re.search(r"= Python .*map", text)


def test_each_use_of_an_assembly_is_a_frame_and_arrows_carry_fields(tmp_path):
    graph = drawn(sales_flow(), tmp_path)
    frames = [(text_of(frame.graph_attr["label"]), len(frame)) for frame in graph.subgraphs()]
    assert frames == [("cleaned", 2), ("cleaned", 2)]
    assert "shop: text total: int64" in [text_of(edge.attr["label"]) for edge in graph.edges()]


@pytest.mark.parametrize("physical", [False, True])
def test_a_cascade_links_a_sink_to_its_reader(tmp_path, physical):
    graph = drawn(sales_cascade(), tmp_path, physical=physical)
    links = [[text_of(end.attr["label"]) for end in edge] for edge in graph.edges() if edge[0][:2] != edge[1][:2]]
    [(sink, source)] = links
    assert sink == "write totals.parquet"
    assert source.startswith("read totals.parquet")


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text_in_every_format(tmp_path, name):
    flow = tr.Flow(name, tr.table([{name: 1}]).filter(col(name) > 0).write("out.parquet"))
    for file in ("a.svg", "a.png", "a.mmd"):
        flow.draw(file)
    printable = name.replace("\n", "\\n").replace("\x01", "\\x01")
    assert f"{printable}: int64" in list(ElementTree.parse("a.svg").getroot().itertext())
    assert f"{printable}: int64" in list(ElementTree.fromstring(flow._repr_html_()).itertext())
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    labels = re.findall(r'-->\|"([^"<>|`\n]*)"\|', (tmp_path / "a.mmd").read_text(encoding="utf-8"))
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels] == [
        f"{printable}: int64"
    ] * 2


def test_a_picture_of_very_many_steps_is_abridged(tmp_path):
    pipe = tr.table([{"n": 1}])
    for _ in range(2000):
        pipe = pipe.assign(n=col("n") + 1)
    flow = tr.Flow("long", pipe.write("out.csv"))
    assert "2,000 steps" in flow._repr_html_()
    assert len(drawn(flow, tmp_path)) == 2002


def test_an_unknown_kind_of_picture_is_refused():
    with pytest.raises(tr.TailraceError, match=r"end its name with one of \.svg"):
        sales_flow().draw("flow.jpg")
