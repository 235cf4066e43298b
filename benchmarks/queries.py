"""The relational benchmark's cases: each as a flow, and as the query that one would write by hand."""

ORDER_FIELDS = {"id": int, "customer": int, "city": str, "day": str, "amount": float}
CSV = "read_csv('orders.csv', columns={id: BIGINT, customer: BIGINT, city: VARCHAR, day: VARCHAR, amount: DOUBLE})"
CSV_AS_TEXT = "read_csv('orders.csv', all_varchar = true)"
ORDERS, CUSTOMERS = "'orders.parquet'", "'customers.parquet'"
FEW = f"(FROM {CUSTOMERS} WHERE name < 'name 15') few"
RARE = f"(FROM {CUSTOMERS} WHERE name = 'name 15') rare"
DAYS = ["2015-01-01", "2016-02-03", "2020-05-06"]
YEAR = [f"2016-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 29)]
CUBE = """SELECT customer % 10 AS a, customer % 7 AS b, left(day, 4) AS year, count(*) AS n, max(amount) AS most
    FROM {} GROUP BY CUBE (customer % 10, customer % 7, left(day, 4))"""
LAKE = "'lake/*/*/*.parquet'"  # the orders in folders of years and months, with the types that pandas gives
CHECKED = """SELECT city, max(amount / (id + 1)) AS ratio, max(sqrt(amount)) AS root FROM {}
    WHERE amount >= 0{} GROUP BY 1"""
BAND = """SELECT name, count(*) AS n FROM {} o JOIN {} c ON id BETWEEN c.customer * 10 AND c.customer * 10 + 9
    GROUP BY 1"""
NEXT = "SELECT a.id, b.amount FROM {0} a JOIN {0} b ON a.city = b.city AND b.id = a.id + 1"
IN_TURN = "PARTITION BY customer ORDER BY id"

BY_HAND = {
    "filter": f"SELECT id, city, amount * 2 AS double FROM {ORDERS} WHERE amount > 50",
    "group": f"SELECT customer, count(*) AS n, max(amount) AS most FROM {ORDERS} GROUP BY 1",
    "distinct": f"SELECT DISTINCT city, day FROM {ORDERS}",
    "sort": f"FROM {ORDERS} ORDER BY city, id",
    "join": f"SELECT customer, id, name FROM {ORDERS} JOIN {CUSTOMERS} USING (customer)",
    "window": f"SELECT id, rank() OVER (PARTITION BY city ORDER BY amount) AS place FROM {ORDERS}",
    "top": f"FROM {ORDERS} QUALIFY row_number() OVER (PARTITION BY city ORDER BY amount DESC, id) <= 3",
    "top-small": f"FROM {ORDERS} QUALIFY row_number() OVER (PARTITION BY customer ORDER BY amount, id) <= 3",
    "top-checked": f"""SELECT *, customer / (amount + 1) AS ratio FROM {CSV}
        QUALIFY row_number() OVER (PARTITION BY city ORDER BY ratio DESC, id) <= 3""",
    "parse": f"SELECT year(day::DATE) AS year, count(*) AS n FROM {ORDERS} GROUP BY 1",
    "checked": CHECKED.format(ORDERS, ""),
    "trapped": CHECKED.format(ORDERS, " AND id <> 500"),
    "cleaning": f"""SELECT id::BIGINT AS id, customer::BIGINT AS customer, day::DATE AS day, amount::DOUBLE AS amount,
        split_part(city, ' ', 2)::BIGINT AS place, amount::DOUBLE / (place + 1) AS ratio
        FROM {CSV_AS_TEXT} WHERE id::BIGINT % 1000 <> 7""",
    "branches": f"""WITH large AS NOT MATERIALIZED (SELECT *, amount * 2 AS double FROM {ORDERS} WHERE amount > 1)
        FROM large SEMI JOIN (SELECT city, max(double) AS double FROM large GROUP BY 1) USING (city, double)""",
    "csv-group": f"SELECT city, count(*) AS n FROM {CSV} GROUP BY 1",
    "csv-join": f"SELECT name, count(*) AS n FROM {CUSTOMERS} JOIN {CSV} USING (customer) GROUP BY 1",
    "join-checked": f"SELECT id, id / (amount + 1) AS ratio, city, name FROM {ORDERS} JOIN {RARE} USING (customer)",
    "join-band": BAND.format(ORDERS, CUSTOMERS),
    "join-next": NEXT.format(ORDERS),
    "join-filter": f"""SELECT city, count(*) AS n FROM {ORDERS} a JOIN {ORDERS} b USING (city)
        WHERE a.id % 1000 = 7 GROUP BY 1""",
    "left-join": f"SELECT customer, id, name FROM {ORDERS} LEFT JOIN {FEW} USING (customer)",
    "outer-join": f"SELECT customer, id, name FROM {ORDERS} FULL JOIN {FEW} USING (customer)",
    "anti-join": f"SELECT id FROM {ORDERS} ANTI JOIN {FEW} USING (customer)",
    "union": f"FROM {ORDERS} WHERE amount < 30 UNION ALL FROM {ORDERS} WHERE amount > 70",
    "distinct-on": f"SELECT DISTINCT ON (customer) * FROM {ORDERS} ORDER BY customer, id",
    "limit": f"FROM {ORDERS} ORDER BY amount DESC, id LIMIT 1000",
    "limit-checked": f"SELECT *, id * customer AS key FROM {ORDERS} ORDER BY key DESC, id LIMIT 1000",
    "lake-filter": f"SELECT id, city, moment::TIMESTAMP, size, year, month FROM {LAKE} WHERE customer = 7",
    "lake-month": f"SELECT id, city, amount FROM {LAKE} WHERE year = 2016 AND month = 2",
    "lake-join": f"SELECT id, city, amount FROM {LAKE} JOIN (VALUES (2016), (2019)) wanted (year) USING (year)",
    "lake-group": f"SELECT year, size, max(amount) AS most FROM {LAKE} GROUP BY 1, 2",
    "split-head": rf"""SELECT unnest(regexp_extract(concat_ws(' ', day, id, city, customer, amount),
        '^(\S*)\s+(\S*)\s+(.*)', ['date', 'number', 'rest'])) FROM {ORDERS}""",
    "row-index": f"SELECT *, row_number() OVER (ORDER BY amount, id) - 1 AS index FROM {ORDERS} ORDER BY index",
    "explode": f"SELECT id, unnest(string_split(day, '-')) AS part FROM {ORDERS}",
    "split": f"SELECT id, split_part(city, ' ', 1) AS word, split_part(city, ' ', 2) AS number FROM {ORDERS}",
    "unpivot": f"UNPIVOT (SELECT id, city, day FROM {ORDERS}) ON city, day INTO NAME name VALUE value",
    "pivot": f"PIVOT {ORDERS} ON day IN {tuple(DAYS)} USING max(amount) GROUP BY city",
    "pivot-wide": f"PIVOT {ORDERS} ON day IN {tuple(YEAR)} USING max(amount) GROUP BY city",
    "cube": CUBE.format(ORDERS),
    "sums": f"SELECT customer, sum(id)::BIGINT AS total, round(stddev(amount), 3) AS spread FROM {ORDERS} GROUP BY 1",
    "count-distinct": f"SELECT city, count(DISTINCT customer) AS n FROM {ORDERS} GROUP BY 1",
    "median": f"SELECT city, median(customer) AS middle FROM {ORDERS} GROUP BY 1",
    "mode": f"SELECT day, mode(left(city, 6) ORDER BY city) AS usual FROM {ORDERS} GROUP BY 1",
    "first": f"SELECT customer, arg_min(city, id) AS city FROM {ORDERS} GROUP BY 1",
    "collect": f"SELECT customer, list_sort(list(id)) AS ids FROM {ORDERS} GROUP BY 1",
    "lag": f"SELECT id, lag(amount) OVER ({IN_TURN}) AS before FROM {ORDERS}",
    "moving-sum": f"SELECT id, sum(id) OVER ({IN_TURN} ROWS 2 PRECEDING)::BIGINT AS total FROM {ORDERS}",
    "share": f"SELECT id, amount / max(amount) OVER (PARTITION BY city) AS share FROM {ORDERS}",
}

# The queries above may shuffle rows, and count on `id` to leave no ties. These promise what the flows do.
IN_ORDER = ("filter", "union", "explode", "split", "unpivot")
EXACT = {case: BY_HAND[case] for case in IN_ORDER} | {
    "top-small": BY_HAND["top-small"].replace("amount, id", "amount, id, city, day"),
    "distinct-on": f"SELECT unnest(min({{id: id, customer: customer, city: city, day: day, amount: amount}})) "
    f"FROM {ORDERS} GROUP BY customer",
    "limit": BY_HAND["limit"].replace("DESC, id", "DESC, id, customer, city, day"),
    "limit-checked": BY_HAND["limit-checked"].replace("DESC, id", "DESC, id, customer, city, day, amount"),
    "row-index": BY_HAND["row-index"].replace("amount, id", "amount, id, customer, city, day"),
    "first": f"SELECT customer, min({{id: id, city: city}}).city AS city FROM {ORDERS} GROUP BY 1",
    "lag": BY_HAND["lag"].replace("BY id", "BY id, amount"),
}

ON_SPARK = {
    "filter": "SELECT id, city, amount * 2 AS double FROM orders WHERE amount > 50",
    "group": "SELECT customer, count(*) AS n, max(amount) AS most FROM orders GROUP BY 1",
    "sort": "SELECT * FROM orders ORDER BY city, id",
    "join": "SELECT customer, id, name FROM orders JOIN customers USING (customer)",
    "checked": CHECKED.format("orders", ""),
    "needle": "SELECT * FROM orders WHERE customer = 7",
    "csv-group": "SELECT city, count(*) AS n FROM text_orders GROUP BY 1",
}


def flows():
    import datetime

    import tailrace as tr
    from tailrace import col

    def orders():
        return tr.read("orders.parquet")

    def customers():
        return tr.read("customers.parquet")

    def from_csv():
        return tr.read("orders.csv", tr.Delimited(ORDER_FIELDS, sep=",", header=True, quote='"'))

    def by_year(rows):
        return rows.cast(day=datetime.date).group_by(year=col("day").dt.year()).agg(n=tr.count())

    def with_few(how):
        return orders().join(customers().filter(col("name") < "name 15"), "customer", how=how)

    def with_rare(rows):
        return rows.join(customers().filter(col("name") == "name 15"), "customer").select("id", "ratio", "city", "name")

    def checked(rows):
        computed = rows.assign(ratio=amount / (col("id") + 1)).check(amount >= 0).assign(root=amount.sqrt())
        return computed.group_by("city").agg(ratio=col("ratio").max(), root=col("root").max())

    def cleaning():
        rows = tr.read("orders.csv", tr.Delimited(dict.fromkeys(ORDER_FIELDS, str))).trap("trap.jsonl")
        rows = rows.cast(id=int).cast(customer=int).check(col("id") % 1000 != 7).cast(day="date").cast(amount=float)
        rows = rows.split("city", " ", into=["word", "place"]).cast(place=int)
        return rows.assign(ratio=amount / (col("place") + 1)).drop("city", "word")

    def branches():
        large = orders().filter(amount > 1).assign(double=amount * 2)
        return large.join(large.group_by("city").agg(double=col("double").max()), ["city", "double"], how="semi")

    def filtered_late():
        pairs = orders().join(orders().select("city"), "city")
        return pairs.filter(col("id") % 1000 == 7).group_by("city").agg(n=tr.count())

    def best_ratios(rows):
        return rows.group_by("city").top(3, by=[col("ratio").desc(), "id"])

    def keyed():
        return orders().assign(key=col("id") * col("customer"))

    def by(key, **aggregates):
        return orders().group_by(key).agg(**aggregates)

    amount, moving_sum = col("amount"), col("id").sum().over("customer", order_by="id", rows=(-2, 0))
    line = tr.concat_ws(" ", *(col(name).cast(str) for name in ("day", "id", "city", "customer", "amount")))
    in_one_month = (col("year") == 2016) & (col("month") == 2)
    of_a_lake = ["id", "city", "amount"]
    pieces = ["date", "number", "rest"]
    return {
        "filter": lambda: orders().filter(amount > 50).select("id", "city", double=amount * 2),
        "group": lambda: by("customer", n=tr.count(), most=amount.max()),
        "distinct": lambda: orders().select("city", "day").distinct(),
        "sort": lambda: orders().sort("city", "id"),
        "join": lambda: orders().join(customers(), on="customer").select("customer", "id", "name"),
        "window": lambda: orders().select("id", place=tr.rank().over("city", order_by="amount")),
        "top": lambda: orders().group_by("city").top(3, by=[amount.desc(), "id"]),
        "top-small": lambda: orders().group_by("customer").top(3, by=["amount", "id"]),
        "top-checked": lambda: best_ratios(from_csv().assign(ratio=col("customer") / (amount + 1))),
        "parse": lambda: by_year(orders()),
        "parse-trapped": lambda: by_year(orders().trap("trap.jsonl")),
        "checked": lambda: checked(orders()),
        "trapped": lambda: checked(orders().trap("trap.jsonl").check(col("id") != 500)),
        "cleaning": cleaning,
        "branches": branches,
        "csv-group": lambda: from_csv().group_by("city").agg(n=tr.count()),
        "csv-join": lambda: customers().join(from_csv(), "customer").group_by("name").agg(n=tr.count()),
        "join-checked": lambda: with_rare(orders().assign(ratio=col("id") / (amount + 1))),
        "join-band": lambda: tr.sql(BAND.format("orders", "customers"), orders=orders(), customers=customers()),
        "join-next": lambda: tr.sql(NEXT.format("orders"), orders=orders()),
        "join-filter": filtered_late,
        "left-join": lambda: with_few("left").select("customer", "id", "name"),
        "outer-join": lambda: with_few("outer").select("customer", "id", "name"),
        "anti-join": lambda: with_few("anti").select("id"),
        "union": lambda: (rows := orders()).filter(amount < 30).union(rows.filter(amount > 70)),
        "distinct-on": lambda: orders().distinct("customer"),
        "limit": lambda: orders().sort(amount.desc(), "id").limit(1000),
        "limit-checked": lambda: keyed().sort(col("key").desc(), "id").limit(1000),
        "needle": lambda: orders().filter(col("customer") == 7),
        "lake-filter": lambda: tr.read("lake").filter(col("customer") == 7).drop("customer", "amount"),
        "lake-month": lambda: tr.read("lake").filter(in_one_month).select(*of_a_lake),
        "lake-join": lambda: tr.read("lake").join(tr.table({"year": [2016, 2019]}), "year").select(*of_a_lake),
        "lake-group": lambda: tr.read("lake").group_by("year", "size").agg(most=amount.max()),
        "split-head": lambda: orders().split(line, r"\s+", into=pieces).select(*pieces),
        "row-index": lambda: orders().with_row_index(order_by=["amount", "id"]),
        "explode": lambda: orders().split_rows("day", "-", into="part").select("id", "part"),
        "split": lambda: orders().split("city", " ", into=["word", "number"]).select("id", "word", "number"),
        "unpivot": lambda: orders().select("id", "city", "day").unpivot(["city", "day"]),
        "pivot": lambda: orders().group_by("city").pivot("day", DAYS, amount.max()),
        "pivot-wide": lambda: orders().group_by("city").pivot("day", YEAR, amount.max()),
        "cube": lambda: tr.sql(CUBE.format("orders"), orders=orders()),
        "sums": lambda: by("customer", total=col("id").sum(), spread=amount.std().round(3)),
        "count-distinct": lambda: by("city", n=col("customer").count_distinct()),
        "median": lambda: by("city", middle=col("customer").median()),
        "mode": lambda: by("day", usual=col("city").str.slice(0, 6).mode()),
        "first": lambda: by("customer", city=col("city").first("id")),
        "collect": lambda: by("customer", ids=col("id").collect()),
        "lag": lambda: orders().drop("city", "day").select("id", before=amount.lag().over("customer", order_by="id")),
        "moving-sum": lambda: orders().select("id", "customer").select("id", total=moving_sum),
        "share": lambda: orders().select("id", share=amount / amount.max().over("city")),
    }
