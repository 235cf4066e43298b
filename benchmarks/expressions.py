"""What checked expressions cost on clean data, against the same work in plain DuckDB.

python benchmarks/expressions.py [ROWS]

Plain DuckDB is laxer: it takes `1.5` as an integer, and its `\\w` and `trim` do not cover Unicode.
"""

import datetime
import sys

from timing import WORK, compare, python, report

LOG = r'^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d+) (\d+)$'
STAMP = "%d/%b/%Y:%H:%M:%S %z"
PLAIN = {
    "integer arithmetic": "n * k + n % k",
    "decimal arithmetic": "price * (1 - discount) * (1 + discount)",
    "text to integer": "digits::BIGINT",
    "text to date": "day::DATE",
    "parse a time": f"epoch_us(strptime(stamp, '{STAMP}'))",
    "regex groups": f"regexp_extract(line, '{LOG}', ['a', 'b', 'c', 'd', 'e', 'f']).d",
    "strip": "trim(line)",
}
INPUT = f"""
    SELECT i AS n, i % 1000 + 1 AS k,
        (i % 99991 / 10)::DECIMAL(15,2) AS price, (i % 11 / 100)::DECIMAL(15,2) AS discount,
        (i * 7919 % 1000003)::VARCHAR AS digits, (DATE '2000-01-01' + (i % 9000)::INT)::VARCHAR AS day,
        strftime(TIMESTAMP '2000-01-01' + to_seconds(i * 97), '{STAMP.replace("%z", "+0200")}') AS stamp,
        '10.' || i % 255 || '.3.4 - - [' || stamp || '] "GET /page/' || i || ' HTTP/1.1" 200 ' || i % 5000 AS line
    FROM range(?) numbers(i)
"""


def with_tailrace(work, path):
    import tailrace as tr
    from tailrace import col

    value = {
        "integer arithmetic": col("n") * col("k") + col("n") % col("k"),
        "decimal arithmetic": col("price") * (1 - col("discount")) * (1 + col("discount")),
        "text to integer": col("digits").cast(int),
        "text to date": col("day").cast(datetime.date),
        "parse a time": col("stamp").str.to_datetime(STAMP).dt.epoch("microsecond"),
        "regex groups": col("line").str.groups(LOG).list.get(3),
        "strip": col("line").str.strip(),
    }[work]
    return tr.read(path).agg(largest=value.max()).rows()[0]["largest"]


def with_duckdb(work, path):
    import duckdb

    return duckdb.execute(f"SELECT max({PLAIN[work]}) FROM read_parquet(?)", [path]).fetchall()[0][0]


SIDES = {"tailrace": with_tailrace, "duckdb": with_duckdb}


def main(rows):
    import duckdb

    path = WORK / f"expressions-{rows}.parquet"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        duckdb.sql(INPUT, params=[rows]).to_parquet(str(path))
    for work in PLAIN:
        answers = {side: WORK / f"expressions-{side}.txt" for side in SIDES}
        timings = compare({side: python(__file__, side, work, path, answers[side]) for side in SIDES})
        if len({answer.read_text() for answer in answers.values()}) > 1:
            sys.exit(f"{work}: the results differ")
        report(work, timings)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [side, work, path, answer]:
            with open(answer, "w") as file:
                print(SIDES[side](work, path), file=file)
        case arguments:
            main(int(arguments[0]) if arguments else 20_000_000)
