import pickle
from datetime import date, datetime

import duckdb
import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.plan.declared import as_fields
from tailrace.schemes.delimited import quoting, sniffing
from tailrace.schemes.text import blocks, samples
from tailrace.storage import database
from tests.formats.helpers import clean, fields, save, scan, written

DECLARED = {"id": int, "name": str, "price": float, "day": date}
ROWS = [(1, "Reef", 1.5, date(2024, 1, 31)), (2, "Pier", 20.25, date(2024, 2, 1))]
PLAIN = "id,name,price,day\n1,Reef,1.5,2024-01-31\n2,Pier,20.25,2024-02-01\n"

SAME_TABLE = {
    "plain": PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "blank lines": "\n" + PLAIN.replace("\n", "\n \n\n"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    "all quoted tabs": "".join('"' + line.replace(",", '"\t"') + '"\n' for line in PLAIN.splitlines()),
    "title": "Dive sites\n\n" + PLAIN,
    "padded title": "Dive sites,,,\n,,,\n" + PLAIN,
    "groups": "Site,,Visit,\n" + PLAIN,
    "spaces": PLAIN.replace(",", ", "),
    "remarks": "# sites, by price\n# 2024\n" + PLAIN,
    "separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "padded names": PLAIN.replace("id,name", " id , name"),
}


@pytest.mark.parametrize("scheme", [None, tr.Delimited(DECLARED)], ids=["guessed", "declared"])
@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, scheme):
    path = save(tmp_path / "sites.csv", content)
    assert fields(path, scheme) == "id: int64, name: text, price: float64, day: date"
    assert clean(path, scheme) == clean(path, scheme, size=16) == ROWS


def test_a_title_over_two_columns(tmp_path):
    assert clean(save(tmp_path / "a.csv", "Sales\nsite;amount\nReef;1,5\nPier;20,25\n")) == [
        ("Reef", 1.5),
        ("Pier", 20.25),
    ]


def test_european_numbers_and_dates(tmp_path):
    assert (
        clean(save(tmp_path / "a.csv", "id;name;price;day\n1;Reef;1,5;31.01.2024\n2;Pier;20,25;01.02.2024\n")) == ROWS
    )


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["007", "8"], "text"),
        (["+44", "8"], "text"),
        (["0", "-8"], "int64"),
        (["0.5", "8", "1e-07"], "float64"),
        (["1e3", "2e5"], "text"),
        (["12345678901234567890", "1"], "text"),
        (["1234567890123456789", "1.5"], "text"),
        (["nan", "inf"], "text"),
        (["TRUE", "false"], "bool"),
        (["y", "n"], "text"),
        (["2024-01-05", "2024-01-05 10:00:00"], "timestamp"),
        (["2024-01-05T10:00:00Z", "2024-01-05T10:00:00+01:00"], "instant"),
        (["2024-01-05T10:00:00Z", "2024-01-05T10:00:00"], "text"),
        (["31/01/2024", "01/02/2024"], "date"),
        (["1/31/2024 9:05", "2/1/2024 10:00"], "timestamp"),
        (["", ""], "text"),
    ],
)
def test_guessed_types(tmp_path, values, kind):
    path = save(tmp_path / "a.csv", "key,value\n" + "".join(f"k,{value}\n" for value in values))
    assert fields(path) == f"key: text, value: {kind}"


@pytest.mark.parametrize(
    ("content", "message", "scheme", "value"),
    [
        ("k,v\nx,01/02/2024\n", "day or the month first", tr.Delimited(date_format="%m/%d/%Y"), date(2024, 1, 2)),
        ("k;v\nx;1,234\n", "decimals or thousands", tr.Delimited(decimal=","), 1.234),
    ],
)
def test_what_is_ambiguous_must_be_declared(tmp_path, content, message, scheme, value):
    path = save(tmp_path / "a.csv", content)
    with pytest.raises(tr.PlanError, match=message):
        fields(path)
    assert clean(path, scheme) == [("x", value)]


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(samples, "SAMPLE_BYTES", 100)
    monkeypatch.setattr(sniffing, "SAMPLE_BYTES", 100)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize(
    ("name", "late", "advice"),
    [
        ("a.csv", "007,x", "declare the fields' types"),
        ("a.csv", "1.5,x", "declare the fields' types"),
        ("a.csv", "# note", 'declare comment="#"'),
        ("a.csv", '1,"Old" pier', "declare quote=None"),
        ("a.tsv", '1\t"say ""hi"""', "declare quote='\"'"),
        ("a.tsv", '1\t"a\tb"', "declare quote='\"'"),
    ],
)
def test_a_late_row_that_contradicts_the_rest_says_what_to_declare(tmp_path, name, late, advice):
    start = ("n,s\n" + "1,x\n" * 200).replace(",", "\t" if name == "a.tsv" else ",")
    rows, [bad] = scan(save(tmp_path / name, start + late))
    assert (len(rows), bad.line, bad.raw) == (200, 202, late)
    assert advice in bad.reason


@pytest.mark.usefixtures("small_samples")
def test_a_late_quote_is_quoting_in_csv_and_data_in_tsv(tmp_path):
    assert clean(save(tmp_path / "a.csv", "n,s\n" + "1,x\n" * 200 + '2,"a,\nb"'))[-1] == (2, "a,\nb")
    assert clean(save(tmp_path / "a.tsv", "n\ts\n" + "1\tx\n" * 200 + '2\t"Heroes"'))[-1] == (2, '"Heroes"')


@pytest.mark.parametrize(
    ("written_as", "values"),
    [
        (['"North reef', "flat", 'ledge 6" deep', '"Old" pier'], None),
        (['"North reef', "flat", 'ledge 6"'], None),
        (['"Heroes"', "Low"], None),
        (['"say ""hi"""', "plain"], ['say "hi"', "plain"]),
        (['"two\nlines"', "plain"], ["two\nlines", "plain"]),
        (['"Bacon, Kevin"', "plain"], ["Bacon, Kevin", "plain"]),
        (['"every"', '"one"'], ["every", "one"]),
    ],
)
def test_tabs_are_quoted_only_as_a_spreadsheet_would(tmp_path, written_as, values):
    path = save(tmp_path / "a.tsv", "n\ts\n" + "".join(f"1\t{cell}\n" for cell in written_as))
    assert [value for _, value in clean(path)] == (values or written_as)


@pytest.mark.parametrize(("name", "value"), [("a.tsv", "Bacon, Kevin"), ("a.csv", "a;b"), ("a.csv", "a|b|c")])
def test_one_column_is_not_split_at_another_separator(tmp_path, name, value):
    assert clean(save(tmp_path / name, f"name\n{value}\n{value}\n{value}\n")) == [(value,)] * 3


def test_tabs_win_over_commas_that_every_line_has_too(tmp_path):
    path = save(tmp_path / "credits", "Bacon, Kevin\tFog\nHanks, Tom\tBig\n")
    assert clean(path, tr.Delimited(["actor", "movie"])) == [("Bacon, Kevin", "Fog"), ("Hanks, Tom", "Big")]


def test_a_sparse_first_row_of_data_is_no_title(tmp_path):
    assert len(clean(save(tmp_path / "a.csv", "1,,\nx,y,z\n2,p,q\n"), tr.Delimited(header=True))) == 2


def test_in_one_column_a_blank_line_is_a_null(tmp_path):
    assert clean(save(tmp_path / "a.csv", "n\r\n1\r\n\r\n2\r\n")) == [(1,), (None,), (2,)]


def test_stripping(tmp_path):
    path = save(tmp_path / "a.csv", 's,n\n Fog , 1\n,\nlow tide,  \n  ,2\n"",3\n')
    assert clean(path, tr.Delimited(strip=True)) == [("Fog", 1), ("low tide", None), (None, 2), ("", 3)]


def test_names_of_columns(tmp_path):
    assert fields(save(tmp_path / "a.csv", ",a,a\n0,x,y\n")) == "column0: int64, a: text, a_: text"
    assert fields(save(tmp_path / "b.csv", "1,x\n2,y\n")) == "column0: int64, column1: text"
    assert fields(save(tmp_path / "c.csv", "a,b\n")) == "a: text, b: text"


def test_declared_fields_are_found_by_name_in_each_file(tmp_path):
    save(tmp_path / "in/a.csv", "id,name\n1,x\n")
    save(tmp_path / "in/b.csv", "NAME,other,Id\ny,?,2\n")
    save(tmp_path / "in/c.csv", "3,z\n")
    assert clean(tmp_path / "in", tr.Delimited({"id": int, "name": str})) == [(1, "x"), (2, "y"), (3, "z")]


@pytest.mark.parametrize(
    ("second", "message"), [("a,c\n1,2\n", 'b.csv has no column "b"'), ("b,a,c\n1,2,3\n", "first file lacks: c")]
)
def test_files_whose_guessed_columns_differ_are_refused(tmp_path, second, message):
    save(tmp_path / "in/a.csv", "a,b\n1,2\n")
    save(tmp_path / "in/b.csv", second)
    with pytest.raises(tr.SourceError, match=message):
        scan(tmp_path / "in")


def test_a_header_with_other_names_is_passed_over_unless_it_suggests_another_order(tmp_path):
    scheme = tr.Delimited(["name", "city"], header=True)
    assert clean(save(tmp_path / "a.csv", "Nom,Ville\nx,y\n"), scheme) == [("x", "y")]
    with pytest.raises(tr.SourceError, match=r'no column "name"\. Did you mean "names"'):
        scan(save(tmp_path / "b.csv", "city,names\nx,y\n"), scheme)


@pytest.mark.parametrize(
    ("declared", "content", "missing"),
    [
        ({"price": int, "qty": int}, "qty,unit price\n2,50\n", "price"),
        ({"price": int, "qty": int}, "Orders\n\nqty,cost\n2,50\n", "price"),
        ({"price": int, "qty": int}, 'qty,"cost, net"\n2,50\n', "price"),
        (["customer_id", "name"], "Customer ID,Name\n7,Ann\n", "customer_id"),
        (["customer_id", "full_name"], "Customer ID,Full Name\n7,Ann\n", "customer_id"),
        (["first", "last"], "last,first_name\nLee,Ann\nlast,first_name\n", "first"),
        (["first", "last"], "Surname,First\nLee,Ann\n", "last"),
        (["id", "name", "price"], "id,name,cost\n1,x,2\n", "price"),
        ({"country": str, "old": int, "new": int}, "country,2023,2024\nFR,1,2\n", "old"),
    ],
)
def test_a_header_with_only_some_declared_names_is_refused(tmp_path, declared, content, missing):
    save(tmp_path / "in/a.csv", ",".join(declared) + "\n")
    save(tmp_path / "in/b.csv", content)
    with pytest.raises(tr.SourceError, match=f'b.csv has no column "{missing}".*header=True.*header=False'):
        scan(tmp_path / "in", tr.Delimited(declared, sep=","))


def test_the_advice_for_such_a_header_works(tmp_path):
    path, declared = save(tmp_path / "a.csv", "last,first_name\nLee,Ann\n"), ["first", "last"]
    assert clean(path, tr.Delimited(declared, header=True, positions=[1, 0])) == [("Ann", "Lee")]
    assert clean(path, tr.Delimited(declared, header=False)) == [("last", "first_name"), ("Lee", "Ann")]


def test_loosely_spelled_names_suggest_another_order_too(tmp_path):
    path = save(tmp_path / "a.csv", "Last Name,First Name\nLee,Ann\n")
    with pytest.raises(tr.SourceError, match='Did you mean "First Name"'):
        scan(path, tr.Delimited(["first_name", "last_name"], header=True))


@pytest.mark.parametrize(
    ("declared", "content"),
    [
        (["actor", "movie"], "Bacon, Kevin\tMovie\nAmes, Ann\tFog\n"),
        (["actor", "movie"], "Ann\tActor\nBo\tActor\n"),
        (["actor", "movie"], "Ann\tmovie\nAnn\tFog\n"),
        ({"prev": str, "curr": str, "type": str, "n": int}, "Type\tN\tlink\t12\nTide\tMoon\tother\t10\n"),
        ({"prev": str, "curr": str, "type": str, "n": int}, "other-search\tN\texternal\t2000\nA\tB\tlink\t10\n"),
        ({"word": str, "count": int}, "word\t5\nthe\t9\n"),
        ({"flag": str, "on": bool}, "flag\ttrue\nmast\tfalse\n"),
    ],
)
def test_data_may_hold_a_declared_name(tmp_path, declared, content):
    assert len(clean(save(tmp_path / "a.tsv", content), tr.Delimited(declared))) == 2


@pytest.mark.parametrize("years", ["2023,2024", "2024,2023"])
def test_a_run_of_years_is_a_header(tmp_path, years):
    path = save(tmp_path / "a.csv", f"country,{years}\nFR,1,2\nDE,3,4\n")
    assert list(tr.read(path).fields) == ["country", *years.split(",")]
    assert clean(path) == [("FR", 1, 2), ("DE", 3, 4)]


@pytest.mark.parametrize(
    "content",
    [
        "Land,2023\nFR,1\nDE,3\n",
        "Land,1,2\nFR,9,2\nDE,,4\n",
        "Land,5,10,50\nFR,9,2,4\n",
        "size,38,42\nFR,1,2\nDE,3,4\n",
    ],
)
def test_other_numbers_that_may_be_names_must_be_declared(tmp_path, content):
    path = save(tmp_path / "a.csv", content)
    with pytest.raises(tr.SourceError, match="may be names or data"):
        fields(path)
    assert len(clean(path, tr.Delimited(header=True))) == content.count("\n") - 1


@pytest.mark.parametrize(
    "content", ["FR,1,2\nDE,3,4\n", "a,1\nb,2\n", "Alien,1979\nUp,2009\n", "Ann,2020,2021\nBo,1998,1999\n"]
)
def test_a_first_row_like_the_rest_is_data(tmp_path, content):
    assert len(clean(save(tmp_path / "a.csv", content))) == 2


def test_values_that_lack_their_quotes_do_not_turn_the_header_into_a_title(tmp_path):
    rows, bad = scan(save(tmp_path / "a.csv", "name\nSmith, John\nDoe, Jane\n"))
    assert (rows, [line.raw for line in bad]) == ([], ["Smith, John", "Doe, Jane"])


def test_a_remark_may_be_as_wide_as_the_header(tmp_path):
    assert fields(save(tmp_path / "a.csv", "# sales\n# by day, net\na,b\n1,2\n")) == "a: int64, b: int64"
    assert clean(save(tmp_path / "b.csv", "# name,n\nAnn,NA\nBo,2\n")) == [("Ann", "NA"), ("Bo", "2")]


def test_a_separator_that_would_fit_is_named(tmp_path):
    _, [bad] = scan(save(tmp_path / "edges.txt", "0 1\n"), tr.Delimited({"src": int, "dst": int}))
    assert bad.reason.endswith("it has 2 with sep=' '")


def test_a_few_columns_by_position(tmp_path):
    scheme = tr.Delimited({"last": int, "first": str}, sep="\t", positions=[3, 0], width=4)
    for header in ("", "first\tb\tc\tlast\n"):
        rows, bad = scan(save(tmp_path / "a.tsv", header + "x\t\t\t1\nshort\t\t2\n"), scheme)
        assert (rows, [line.reason for line in bad]) == ([(1, "x")], ["3 fields, 4 expected"])


def test_declared_options_are_obeyed(tmp_path):
    content = "a::b::c\n'title\n% note\n'x::y'::NA::5 Jan 2024 1:30 PM\n'NA'::1,5::NA\n::::\n".encode("cp1252")
    scheme = tr.Delimited(
        {"s": str, "f": float, "at": datetime},
        sep="::",
        quote="'",
        null="NA",
        comment="%",
        skip=2,
        header=False,
        decimal=",",
        date_format={"at": "%d %b %Y %I:%M %p"},
        encoding="cp1252",
    )
    rows = [("x::y", None, datetime(2024, 1, 5, 13, 30)), ("NA", 1.5, None), ("", None, None)]
    assert clean(save(tmp_path / "a", content), pickle.loads(pickle.dumps(scheme))) == rows


@pytest.mark.parametrize("scheme", [None, tr.Delimited(["é", "b"])], ids=["guessed", "declared"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_asks_to_be_declared(tmp_path, encoding, scheme):
    with pytest.raises(tr.TailraceError, match="declare the encoding"):
        tr.read(save(tmp_path / "a.csv", "é,b\nx,y\n".encode(encoding)), scheme).rows()


def test_quotes_that_chain_through_a_file_are_each_tried_once(tmp_path):
    rows, bad = scan(save(tmp_path / "a.csv", 'x","\n' * 20_001), tr.Delimited(["a", "b"], sep=",", header=False))
    assert (len(rows), len(bad)) == (0, 20_001)


def test_limits_on_length(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 8)
    monkeypatch.setattr(blocks, "MAX_LINE_BYTES", 100)
    monkeypatch.setattr(quoting, "MAX_QUOTED_BYTES", 20)
    scheme = tr.Delimited(["a", "b"], sep=",", header=False)
    rows, bad = scan(save(tmp_path / "a.csv", '1,"open\n' + "2,x\n" * 50), scheme)
    assert (rows, [line.raw for line in bad]) == ([("2", "x")] * 50, ['1,"open'])
    with pytest.raises(tr.SourceError, match="has a line of more than"):
        scan(save(tmp_path / "b.csv", "x" * 200), scheme)


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ""},
        {"sep": "\n"},
        {"quote": "''"},
        {"sep": ",", "null": "a,b"},
        {"header": 0},
        {"skip": -1},
        {"encoding": "klingon"},
        {"compression": "rar"},
        {"date_format": "dd/MM/yyyy"},
        {"fields": {"a": list[int]}},
        {"fields": ["a"], "positions": [0, 1]},
        {"fields": ["a"], "positions": [2], "width": 2},
        {"fields": ["a"], "date_format": {"b": "%Y"}},
    ],
    ids=str,
)
def test_wrong_options_are_refused(options):
    with pytest.raises(tr.PlanError):
        tr.Delimited(**options)


def test_writing_follows_the_options():
    kinds = as_fields({"s": str, "f": float, "day": date})
    table = pa.table({"s": ['6" deep', '"Old" pier', None], "f": [1.0, 2.5, None], "day": [date(987, 1, 2)] * 3})
    tabs = tr.Delimited(header=False).for_path("out.tsv")
    assert written(tabs, kinds, table[:2])[0] == b'6" deep\t1.0\t0987-01-02\n"""Old"" pier"\t2.5\t0987-01-02\n'
    german = tr.Delimited(sep=";", quote=None, null="-", decimal=",", date_format="%d.%m.%Y")
    assert written(german, kinds, table[1:])[0] == b's;f;day\n"Old" pier;2,5;02.01.0987\n-;-;02.01.0987\n'


def test_what_cannot_be_written_is_refused():
    with pytest.raises(tr.PlanError, match='cannot hold the field "a"'):
        tr.Delimited().for_writing(as_fields({"a": list[int]}))
    with pytest.raises(tr.PlanError, match="declares a: int64, but the pipe has a: text"):
        tr.Delimited({"a": int}).for_writing(as_fields(["a"]))
    with pytest.raises(tr.OutputError, match="'€' cannot be written in iso8859-1"):
        written(tr.Delimited(encoding="latin-1"), as_fields(["a"]), pa.table({"a": ["€"]}))


def test_a_sniffer_without_memory_gives_no_verdict(tmp_path, monkeypatch):
    path = save(tmp_path / "a.csv", b"a;b\n1;2\n")
    monkeypatch.setattr(database, "_idle", [duckdb.connect(config={"memory_limit": "1KB"})])
    with pytest.raises(tr.SourceError, match=r"Out of Memory.*Give sep="):
        tr.read(path)
    assert list(tr.read(path, tr.Delimited(sep=";", header=True)).fields) == ["a", "b"]
