import datetime

import tailrace as tr
from tailrace import col


@tr.job
def daily(orders: str, products: str, output: str) -> tr.Cascade:
    """Price the orders in CSV files from an Avro catalogue, then total each day."""
    scheme = tr.Delimited({"day": datetime.date, "product": int, "quantity": int})
    priced = (
        tr.read(orders, scheme, trap=f"{output}/bad.jsonl")
        .join(tr.read(products), on="product", how="left", small="right")
        .check(col("price").is_not_null(), "every product is in the catalogue")
        .assign(revenue=col("quantity") * col("price").cast("decimal(10,2)"))
        .write(f"{output}/sales", tr.Parquet(), mode="partitions", partition_by="day")
    )
    totals = priced.read().group_by("day").agg(revenue=col("revenue").sum()).sort("day")
    return tr.Cascade("Daily", tr.Flow("price", priced), tr.Flow("total", totals.write(f"{output}/totals.csv")))


if __name__ == "__main__":
    daily.main()
