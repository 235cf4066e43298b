"""What checked expressions cost on clean data, against the same work in plain DuckDB.

python benchmarks/expressions.py [--rows 10000000] [--runs 3] [GROUP OR CASE ...]

Plain DuckDB is laxer: it takes `1.5` as an integer, and its `\\w` and `trim` do not cover Unicode.
"""

import sys

from functions import CASES, CONSTANTS, FIELDS, INPUT
from timing import WORK, chosen_options, compare, python, report


def with_tailrace(code, path):
    import tailrace as tr

    value = eval(code, {"tr": tr, **CONSTANTS, **{name: tr.col(name) for name in FIELDS}})
    return tr.read(path).agg(largest=value.max()).rows()[0]["largest"]


def with_duckdb(sql, path):
    import duckdb

    return duckdb.execute(f"SELECT max({sql}) FROM read_parquet(?)", [path]).fetchall()[0][0]


SIDES = {"tailrace": with_tailrace, "duckdb": with_duckdb}


def time_case(name, spellings, path, runs):
    answers = {side: WORK / f"expressions-{side}.txt" for side in SIDES}
    commands = {
        side: python(__file__, "--run", side, spelling, path, answers[side])
        for side, spelling in zip(SIDES, spellings, strict=True)
    }
    speed = report(name, compare(commands, runs))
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


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--run", side, spelling, path, answer]:
            with open(answer, "w") as file:
                print(SIDES[side](spelling, path), file=file)
        case _:
            main()
