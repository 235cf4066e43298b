"""Time relational flows beside the same queries by hand in DuckDB or Spark SQL, and the cost of a trap.

Usage: python benchmarks/relational.py [CASE ...] [--rows 10000000] [--runs 3] [--engine spark]
"""

import sys

from timing import WORK, compare, python, report

ORDER_FIELDS = {"id": int, "customer": int, "city": str, "day": str, "amount": float}
CSV = "read_csv('orders.csv', columns={id: BIGINT, customer: BIGINT, city: VARCHAR, day: VARCHAR, amount: DOUBLE})"

BY_HAND = {
    "filter": "SELECT id, city, amount * 2 AS double FROM 'orders.parquet' WHERE amount > 50",
    "group": "SELECT customer, count(*) AS n, max(amount) AS most FROM 'orders.parquet' GROUP BY 1",
    "distinct": "SELECT DISTINCT city, day FROM 'orders.parquet'",
    "sort": "FROM 'orders.parquet' ORDER BY city, id",
    "join": "SELECT customer, id, name FROM 'orders.parquet' JOIN 'customers.parquet' USING (customer)",
    "window": "SELECT id, rank() OVER (PARTITION BY city ORDER BY amount) AS place FROM 'orders.parquet'",
    "top": "FROM 'orders.parquet' QUALIFY row_number() OVER (PARTITION BY city ORDER BY amount DESC, id) <= 3",
    "top-small": "FROM 'orders.parquet' QUALIFY row_number() OVER (PARTITION BY customer ORDER BY amount, id) <= 3",
    "parse": "SELECT year(day::DATE) AS year, count(*) AS n FROM 'orders.parquet' GROUP BY 1",
    "csv-group": f"SELECT city, count(*) AS n FROM {CSV} GROUP BY 1",
    "csv-join": f"SELECT name, count(*) AS n FROM 'customers.parquet' JOIN {CSV} USING (customer) GROUP BY 1",
}

ON_SPARK = {
    "filter": "SELECT id, city, amount * 2 AS double FROM orders WHERE amount > 50",
    "group": "SELECT customer, count(*) AS n, max(amount) AS most FROM orders GROUP BY 1",
    "sort": "SELECT * FROM orders ORDER BY city, id",
    "join": "SELECT customer, id, name FROM orders JOIN customers USING (customer)",
    "csv-group": "SELECT city, count(*) AS n FROM text_orders GROUP BY 1",
}


def flows():
    import datetime

    import tailrace as tr
    from tailrace import col

    def orders():
        return tr.read("orders.parquet")

    def from_csv():
        return tr.read("orders.csv", tr.Delimited(ORDER_FIELDS, sep=",", header=True, quote='"'))

    def by_year(rows):
        return rows.cast(day=datetime.date).group_by(year=col("day").dt.year()).agg(n=tr.count())

    place = tr.rank().over("city", order_by="amount")
    return {
        "filter": lambda: orders().filter(col("amount") > 50).select("id", "city", double=col("amount") * 2),
        "group": lambda: orders().group_by("customer").agg(n=tr.count(), most=col("amount").max()),
        "distinct": lambda: orders().select("city", "day").distinct(),
        "sort": lambda: orders().sort("city", "id"),
        "join": lambda: orders().join(tr.read("customers.parquet"), on="customer").select("customer", "id", "name"),
        "window": lambda: orders().select("id", place=place),
        "top": lambda: orders().group_by("city").top(3, by=[col("amount").desc(), "id"]),
        "top-small": lambda: orders().group_by("customer").top(3, by=["amount", "id"]),
        "parse": lambda: by_year(orders()),
        "parse-trapped": lambda: by_year(orders().trap("trap.jsonl")),
        "csv-group": lambda: from_csv().group_by("city").agg(n=tr.count()),
        "csv-join": lambda: (
            tr.read("customers.parquet").join(from_csv(), "customer").group_by("name").agg(n=tr.count())
        ),
    }


def run(tool, case):
    """One measured process."""
    if tool == "duckdb":
        import duckdb

        connection = duckdb.connect(config={"preserve_insertion_order": False})
        connection.execute(f"SET enable_progress_bar = false; COPY ({BY_HAND[case]}) TO 'duckdb.parquet'")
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
              FROM range(1000000) r(i)) TO 'customers.parquet';
        COPY (FROM 'orders.parquet') TO 'orders.csv'""")


def main():
    import argparse
    import os

    import duckdb

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--engine", choices=["local", "spark"], default="local")
    options = parser.parse_args()
    cases, folder = options.cases, WORK / f"relational-{options.rows}"
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if not os.path.exists("orders.csv"):
        make_input(duckdb, options.rows)
    on_spark = options.engine == "spark"
    tools = ("tailrace-spark", "pyspark") if on_spark else ("tailrace", "duckdb")
    for case in cases or (ON_SPARK if on_spark else BY_HAND):
        commands = {tool: python(__file__, "--run", tool, case) for tool in tools}
        outputs = {tool: tool if on_spark else f"{tool}.parquet" for tool in tools}
        report(case, compare(commands, options.runs, outputs), tools[0])
        paths = (f"{tool}/*.parquet" if on_spark else f"{tool}.parquet" for tool in tools)
        if len({duckdb.sql(f"SELECT count(*), sum(hash(t)) FROM '{path}' t").fetchall()[0] for path in paths}) > 1:
            sys.exit(f"{case}: the rows differ")
    if not on_spark and (not cases or "parse" in cases):
        names = {"trap": "parse-trapped", "no trap": "parse"}
        commands = {name: python(__file__, "--run", "tailrace", case) for name, case in names.items()}
        report("a trap over clean data", compare(commands, options.runs), ours="trap")


if __name__ == "__main__":
    run(*sys.argv[2:]) if sys.argv[1:2] == ["--run"] else main()
