import datetime as dt
from decimal import Decimal

import duckdb
import pytest

import tailrace as tr
from tailrace import col
from tailrace.dsl.sql import functions
from tests.sql.oracle import assert_alike

FIELDS = {"n": int, "f": float, "p": "decimal(10,2)", "s": str, "b": bytes, "d": dt.date, "t": dt.datetime}
FIELDS |= {"l": list[int], "r": {"Name": str, "inner": {"x": int}}, "m": dict[str, int]}
ROW = {"n": -7, "f": 0.25, "p": Decimal("12.35"), "s": " a,Bé,c_ ", "b": b"\0\xff", "d": dt.date(2024, 1, 31)}
ROW |= {"t": dt.datetime(2023, 1, 1, 10, 20, 30), "l": [3, 1, 2], "r": {"Name": "x", "inner": {"x": 1}}, "m": {"a": 1}}

# Plain DuckDB gives these the meaning that we do. They are separated by semicolons.
AS_IN_DUCKDB = r"""
    n + 2 * 3 - -1; n / 2; n // 2; n % 2; mod(n, -2); -n; p * 1.5; f + 1e-1; 1_000; n & 3; n | 1; xor(n, 1);
    -9223372036854775808; 92233720368547758080; 'it''s \n ${x}'; abs(n); sign(p); floor(p); ceil(f); ceiling(p);
    trunc(p); round(p); round(p, 1); sqrt(f); exp(f); ln(f); log10(f); power(f, 2); pow(2, n); sin(f); cos(f);
    tan(f); asin(f); acos(f); atan(f); atan2(f, n); isnan(f); isfinite(f); n = -7; n <> 1; n != -7; n < f;
    p >= 12.35; n BETWEEN -7 AND 0; n NOT BETWEEN 0 AND 1; n IN (1, -7); n NOT IN (1, NULL); n IS NULL;
    s IS NOT NULL; (n > 0) IS FALSE; (n > 0) IS NOT TRUE; n IS DISTINCT FROM NULL; NOT n > 0 OR f > 1 AND true;
    coalesce(n, 0); ifnull(s, '?'); nullif(n, -7); least(n, 1); greatest(n, f); if(n < 0, 'minus', 'plus');
    CASE n WHEN 1 THEN 'one' WHEN -7 THEN 'seven' END;
    CASE WHEN n < 0 THEN 1 WHEN n > 0 THEN error('positive') ELSE 2.5 END; CAST(n AS TEXT); n::DOUBLE;
    CAST(p AS DECIMAL(5, 1)); CAST('12' AS INT); TRY_CAST(s AS BIGINT); try(s::DATE); l::TEXT[]; t::DATE; lower(s);
    upper(s); length(s); char_length(s); reverse(s); s || '!'; concat_ws('-', 'a', s); substring(s, 2, 3);
    substring(s FROM 4); substr(s, -3); left(s, 2); right(s, 2); repeat(s, 2); replace(s, ',', ''); trim(s);
    ltrim(s); rtrim(s, ' _'); trim(LEADING ' a' FROM s); lpad(s, 12, '*'); rpad(s, 3, '*'); instr(s, 'B');
    strpos(s, 'z'); position('é' IN s); contains(s, 'B'); starts_with(s, ' a'); ends_with(s, 'c'); s LIKE '%B_,%';
    s NOT LIKE '%!_ ' ESCAPE '!'; s ILIKE '%bÉ%'; string_split(s, ','); split_part(s, ',', 2);
    split_part(s, ',', -1); split_part(s, ',', 9); regexp_matches(s, 'B.'); regexp_full_match(s, 'B.');
    regexp_extract(s, '(a),(B)', 2); regexp_extract_all(s, '[a-c]'); md5(s); sha1(s); sha256(s); octet_length(b);
    to_base64(b); from_base64('AP8='); unhex('00ff'); d > '2024-01-01'; d + 1; d - DATE '2023-12-31';
    t + INTERVAL 2 HOURS - INTERVAL '1' SECOND; INTERVAL '1 week' + t; t - INTERVAL (n) MONTH;
    d + INTERVAL 90 MINUTE; year(d); quarter(d); month(d); week(t); day(d); hour(t); minute(t); second(t); isodow(t);
    isoyear(t); dayofyear(d); extract(YEAR FROM d); date_part('doy', t); date_trunc('month', t);
    date_sub('day', t, d); date_diff('day', t, d); date_diff('month', d, d + 1); last_day(t); make_date(2024, 2, 29);
    strftime(t, '%d %b %Y'); strptime('2024-01-05', '%Y-%m-%d'); l[1]; l[-1]; l[n + 9]; [n, 1]; l || [4];
    array_length(l); array_contains(l, 1); list_contains(l, 9); list_sort(l); list_reverse(l); list_min(l);
    list_max(l); list_sum(l); array_to_string(['a', 'b'], '+'); r.name; r.inner.x; (r).inner; r['Name']; {'a': n};
    m['a']; map_keys(m); map_values(m); map_contains(m, 'z')
"""
# DuckDB lacks these, or means something else by them.
OURS = {
    "CAST(2.7 AS INT)": 2,
    "CAST(2.7e0 AS BIGINT)": 2,
    "(n, f) = (-7, 0.25)": True,
    "(n, NULL) IN ((1, 'a'), (-7, s))": None,
    "list_concat(l, NULL)": None,
    "'n=' || n": "n=-7",
    "n DIV 2": -3,
    "concat(s, NULL)": None,
    "x'00ff' = b": True,
    "hex(b)": "00ff",
    "hash('a')": 0x0CC175B9C0F1B6A,
    "d + INTERVAL 1 MONTH": dt.date(2024, 2, 29),
    "add_months(d, 13)": dt.date(2025, 2, 28),
    "t AT TIME ZONE 'Asia/Tokyo'": dt.datetime(2023, 1, 1, 1, 20, 30, tzinfo=dt.UTC),
    "TIMESTAMPTZ '2024-01-01 00:00:00Z' AT TIME ZONE 'Asia/Tokyo'": dt.datetime(2024, 1, 1, 9),
    r"regexp_replace(s, '([a-c])', '<\1>')": " <a>,Bé,<c>_ ",
    r"regexp_split(s, '\W+')": ["", "a", "Bé", "c_", ""],
    "s RLIKE 'B'": True,
    "array(n, 1)": [-7, 1],
    "list_distinct([2, 1, 2])": [1, 2],
    "map('k', n)['k']": -7,
    "struct(n, f AS g)": {"n": -7, "g": 0.25},
    "CAST(struct(n) AS STRUCT<n TEXT>)": {"n": "-7"},
    "`n`::float64": -7.0,
}
SHARED = [text.strip() for text in AS_IN_DUCKDB.split(";")]


def test_expressions_mean_what_they_do_in_duckdb(engine):
    pipe = tr.table([ROW, dict.fromkeys(ROW)], FIELDS).sort(col("n").desc())
    actual = pipe.select(**{text: tr.expr(text) for text in [*SHARED, *OURS]}).rows(engine=engine)
    expected = duckdb.from_arrow(pipe.to_arrow()).select(", ".join(SHARED)).fetchall()
    assert_alike(
        [{text: row[text] for text in SHARED} for row in actual],
        [dict(zip(SHARED, row, strict=True)) for row in expected],
    )
    assert {text: actual[0][text] for text in OURS} == OURS


def test_every_function_is_tried():
    tried = " ".join([*SHARED, *OURS])
    assert [name for name in functions.NAMES if f" {name}(" not in f" {tried}"] == []


def test_strings_serve_as_conditions_aggregates_and_windows(engine):
    sales = tr.table([("a", 10, 20), ("a", 1, 200), ("b", 2, 3)], {"shop": str, "price": int, "qty": int})
    totals = (
        sales.filter("price * qty > 100 OR shop = 'b'")
        .assign(place=tr.expr("row_number() OVER (PARTITION BY shop ORDER BY price)"))
        .assign(share=tr.expr("qty / sum(qty)").over("shop"))
        .group_by("shop")
        .agg(total=tr.expr("sum(price * place)") + 1, least=col("share").min())
    )
    expected = [{"shop": "a", "total": 22, "least": 20 / 220}, {"shop": "b", "total": 3, "least": 1.0}]
    assert totals.sort("shop").rows(engine=engine) == expected


@pytest.mark.parametrize("text", ["1 / (n + 7)", "n * 9223372036854775807", "s::INT", "l[4]", "l[n + 7]", "l[0]"])
def test_what_cannot_be_computed_fails_the_row(text):
    with pytest.raises(tr.RowError):
        tr.table([ROW], FIELDS).select(value=tr.expr(text)).rows()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n +", "expr: the SQL cannot be parsed"),
        ('s = "Paris"', """select: no field "Paris".* in single quotes: 'Paris\'"""),
        ("r.nme", 'select: no field "nme". Did you mean "Name"'),
        ("n AS other", "a name after an expression is not supported"),
        ("n IN (SELECT 1)", "a subquery in an expression string is not supported"),
        ("round(f, n)", r"in round\(f, n\): this argument must be a whole number"),
        ("split_part(s)", r"split_part takes \(text, separator, number\)"),
        ("extract(dow FROM d)", '"DOW" is not a part of a time'),
        ("d + INTERVAL '1.5' DAY", "not a whole number of units"),
        ("regexp_matches(s, '(?=a)')", "look"),
    ],
)
def test_mistakes_show_when_built(text, message):
    with pytest.raises(tr.PlanError, match=rf"test_expressions.py:\d+: .*{message}"):
        tr.table([], FIELDS).select(value=tr.expr(text))
