"""Time relational flows beside the same queries by hand in DuckDB or Spark SQL, and the cost of a trap.

Usage: python benchmarks/relational.py [CASE ...] [--rows 10000000] [--runs 3] [--engine spark]
"""

import os
import sys

from queries import BY_HAND, EXACT, IN_ORDER, ON_SPARK, flows
from timing import WORK, compare, python, report


def run(tool, case):
    """One measured process."""
    if tool in ("duckdb", "exact"):
        import duckdb

        query = (EXACT if tool == "exact" else BY_HAND)[case]
        connection = duckdb.connect(config={"preserve_insertion_order": tool == "exact" and case in IN_ORDER})
        connection.execute(f"SET enable_progress_bar = false; COPY ({query}) TO '{tool}.parquet'")
    elif tool == "pyspark":
        from peers import spark

        session, text_fields = spark(), "id LONG, customer LONG, city STRING, day STRING, amount DOUBLE"
        sources = {
            "orders": lambda: session.read.parquet("orders.parquet"),
            "customers": lambda: session.read.parquet("customers.parquet"),
            "text_orders": lambda: session.read.csv("orders.csv", text_fields, header=True),
        }
        for name in sources.keys() & set(ON_SPARK[case].split()):
            sources[name]().createTempView(name)
        session.sql(ON_SPARK[case]).write.mode("overwrite").parquet("pyspark")
    else:
        import tailrace as tr

        engine, path = ("local", "tailrace.parquet") if tool == "tailrace" else ("spark", f"{tool}/")
        tr.Flow(case, flows()[case]().write(path, mode="replace")).run(engine)


def make_input(duckdb, rows):
    duckdb.execute(f"""
        COPY (SELECT i AS id, (hash(i) % 1000000)::BIGINT AS customer, 'city ' || hash(i, 1) % 5000 AS city,
                     (DATE '2015-01-01' + (hash(i, 2) % 3000)::INT)::VARCHAR AS day, hash(i, 3) % 10000 / 100 AS amount
              FROM range({rows}) r(i)) TO 'orders.parquet';
        COPY (SELECT i AS customer, 'name ' || hash(i) % 200000 AS name
              FROM range({min(rows, 1_000_000)}) r(i)) TO 'customers.parquet';
        COPY (FROM 'orders.parquet') TO 'orders.csv'""")


def race(case, rows, runs, on_spark=False):
    """Our timing, and then the peers'."""
    import duckdb

    folder = WORK / f"relational-{rows}"
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if not os.path.exists("orders.csv"):
        make_input(duckdb, rows)
    tools = ("tailrace-spark", "pyspark") if on_spark else ("tailrace", "duckdb", *["exact"] * (case in EXACT))
    outputs = {tool: tool if on_spark else f"{tool}.parquet" for tool in tools}
    timings = compare({tool: python(__file__, "--run", tool, case) for tool in tools}, runs, outputs)
    paths = (f"{output}/*.parquet" if on_spark else output for output in outputs.values())
    if len({duckdb.sql(f"SELECT count(*), sum(hash(t)) FROM '{path}' t").fetchall()[0] for path in paths}) > 1:
        sys.exit(f"{case}: the rows differ")
    return timings


def main():
    import argparse

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--engine", choices=["local", "spark"], default="local")
    options = parser.parse_args()
    on_spark = options.engine == "spark"
    for case in options.cases or (ON_SPARK if on_spark else BY_HAND):
        timings = race(case, options.rows, options.runs, on_spark)
        report(case, timings, next(iter(timings)))
        if case == "parse":
            names = {"trap": "parse-trapped", "no trap": "parse"}
            commands = {name: python(__file__, "--run", "tailrace", flow) for name, flow in names.items()}
            report("a trap over clean data", compare(commands, options.runs), ours="trap")


if __name__ == "__main__":
    run(*sys.argv[2:]) if sys.argv[1:2] == ["--run"] else main()
