"""Time relational flows beside the same queries by hand in DuckDB or Spark SQL, and the cost of a trap.

Usage: python benchmarks/relational.py [CASE ...] [--rows 10000000] [--runs 3] [--engine spark | --floors]
"""

import os
import re
import statistics
import sys
import timeit

from queries import BY_HAND, CSV, CSV_AS_TEXT, CUSTOMERS, EXACT, IN_ORDER, LAKE, ON_SPARK, ORDERS, flows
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
        COPY (SELECT * EXCLUDE (day), day::TIMESTAMP_NS AS moment, (id % 9)::TINYINT AS size, year(day::DATE) AS year,
                     month(day::DATE) AS month
              FROM 'orders.parquet') TO 'lake' (FORMAT parquet, PARTITION_BY (year, month), OVERWRITE);
        COPY (FROM 'orders.parquet') TO 'orders.csv'""")


def race(case, rows, runs, on_spark=False):
    """Our timing, and then the peers'."""
    import duckdb

    folder = WORK / f"relational-{rows}"
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if not all(map(os.path.exists, ("lake", "orders.csv"))):
        make_input(duckdb, rows)
    tools = ("tailrace-spark", "pyspark") if on_spark else ("tailrace", "duckdb", *["exact"] * (case in EXACT))
    outputs = {tool: tool if on_spark else f"{tool}.parquet" for tool in tools}
    timings = compare({tool: python(__file__, "--run", tool, case) for tool in tools}, runs, outputs)
    paths = (f"{output}/*.parquet" if on_spark else output for output in outputs.values())
    if len({duckdb.sql(f"SELECT count(*), sum(hash(t)) FROM '{path}' t").fetchall()[0] for path in paths}) > 1:
        sys.exit(f"{case}: the rows differ")
    return timings


def floor_of(case, runs):
    """Seconds to start up and run the flow on next to no rows, to scan the fields it names, and to write its result."""
    import duckdb

    query, here = BY_HAND[case], os.getcwd()
    connection = duckdb.connect(config={"preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false; CREATE TABLE result AS FROM 'tailrace.parquet'")

    def seconds(statement):
        return statistics.median(timeit.repeat(lambda: connection.execute(statement).fetchall(), number=1, repeat=runs))

    scanning = 0
    for source in (each for each in (ORDERS, CUSTOMERS, CSV, CSV_AS_TEXT, LAKE) if each in query):
        used = {*re.findall(r"\w+", query), *connection.table("result").columns}
        fields = [name for name in connection.sql(f"FROM {source}").columns if name in used]
        scanning += seconds(f"SELECT {', '.join(f'last({name})' for name in fields)} FROM {source}")
    writing = seconds("COPY result TO 'floor.parquet'")
    starting = race(case, 1000, runs)["tailrace"].seconds
    os.chdir(here)
    return starting, scanning, writing


def main():
    import argparse

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--engine", choices=["local", "spark"], default="local")
    parser.add_argument("--floors", action="store_true", help="also time each local flow's floor")
    options = parser.parse_args()
    on_spark = options.engine == "spark"
    for case in options.cases or (ON_SPARK if on_spark else BY_HAND):
        timings = race(case, options.rows, options.runs, on_spark)
        report(case, timings, next(iter(timings)))
        if options.floors:
            parts = floor_of(case, options.runs)
            shown = "start-up {:.2f} s, scan {:.2f} s, write {:.2f} s".format(*parts)
            print(f"{'':34} {timings['tailrace'].seconds / sum(parts):5.2f} times its floor: {shown}", flush=True)
        if case == "parse":
            names = {"trap": "parse-trapped", "no trap": "parse"}
            commands = {name: python(__file__, "--run", "tailrace", flow) for name, flow in names.items()}
            report("a trap over clean data", compare(commands, options.runs), ours="trap")


if __name__ == "__main__":
    run(*sys.argv[2:]) if sys.argv[1:2] == ["--run"] else main()
