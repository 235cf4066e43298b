"""What checked expressions cost on clean data, against the same work in plain DuckDB or Spark.

python benchmarks/expressions.py [--rows 10000000] [--runs 3] [GROUP OR CASE ...]

Plain DuckDB is laxer: it takes `1.5` as an integer, and its `\\w` and `trim` do not cover Unicode. So is plain
Spark, whose cases are the group `spark`. They run only if it is named.
"""

import sys
from functools import partial

from functions import CASES, CONSTANTS, FIELDS, INPUT, ON_SPARK
from timing import WORK, chosen_options, compare, python, report


def with_tailrace(code, path, engine="local"):
    import tailrace as tr

    value = eval(code, {"tr": tr, **CONSTANTS, **{name: tr.col(name) for name in FIELDS}})
    return tr.read(path).agg(largest=value.max()).rows(engine=engine)[0]["largest"]


def with_duckdb(sql, path):
    import duckdb

    return duckdb.execute(f"SELECT max({sql}) FROM read_parquet(?)", [path]).fetchall()[0][0]


def with_pyspark(sql, path):
    from peers import spark

    return spark().read.parquet(path).selectExpr(f"max({sql})").first()[0]


SIDES = {"tailrace": with_tailrace, "duckdb": with_duckdb}
SPARK_SIDES = {"tailrace-spark": partial(with_tailrace, engine="spark"), "pyspark": with_pyspark}


def time_case(name, spellings, path, runs, sides=SIDES):
    answers = {side: WORK / f"expressions-{side}.txt" for side in sides}
    commands = {
        side: python(__file__, "--run", side, spelling, path, answers[side])
        for side, spelling in zip(sides, spellings, strict=True)
    }
    speed = report(name, compare(commands, runs), next(iter(sides)))
    if len({answer.read_text() for answer in answers.values()}) > 1:
        sys.exit(f"{name}: the results differ")
    return speed


def main():
    import statistics

    import duckdb

    options = chosen_options(__doc__)
    path = WORK / f"functions-{options.rows}.parquet"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        duckdb.sql(INPUT, params=[options.rows]).to_parquet(str(path))
    for group, cases in CASES.items():
        chosen = [name for name in cases if not options.only or {group, name} & {*options.only}]
        if speeds := [time_case(name, cases[name], path, options.runs) for name in chosen]:
            print(f"{group}: median {statistics.median(speeds):.2f}x, from {min(speeds):.2f}x to {max(speeds):.2f}x\n")
    ours = {name: code for cases in CASES.values() for name, (code, _) in cases.items()}
    for name in ON_SPARK if "spark" in options.only else ():
        time_case(name, (ours[name], ON_SPARK[name]), path, options.runs, SPARK_SIDES)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--run", side, spelling, path, answer]:
            with open(answer, "w") as file:
                print((SIDES | SPARK_SIDES)[side](spelling, path), file=file)
        case _:
            main()
