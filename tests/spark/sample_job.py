"""A user's job with modules of its own, for tests that launch Spark in other processes."""

import json
import socket

JOB = '''\
import tailrace as tr
from pricing import rules


@tr.job
def totals(input: str, output: str, gate: str = "") -> tr.Flow:
    """Price the orders twice over, so that the second step needs rows that executors hold."""
    orders = tr.read(input, tr.Delimited({"id": int, "item": str}, sep="\\t", header=False), trap=f"{output}/bad.jsonl")
    priced = orders.map(rules.price, adds={"price": int})
    taxed = priced.map(lambda row: rules.tax(row, gate), adds={"tax": int})
    by_item = taxed.group_by("item").agg(total=(tr.col("price") + tr.col("tax")).sum()).sort("item")
    return tr.Flow("totals", by_item.write(f"{output}/totals.tsv"), taxed.write(f"{output}/orders/", tr.Parquet()))


if __name__ == "__main__":
    totals.main()
'''
RULES = '''\
import os
import time

import tailrace as tr


def price(row):
    import late_import

    tr.count_up("priced")
    return {"price": late_import.UNIT * int(tr.side_file("rate").read_text())}


def tax(row, gate):
    """The first attempt at one row says that it has come this far, and waits to be let through or to die."""
    if gate and row["id"] == 501 and not os.path.exists(gate):
        with open(gate, "w"):
            pass
        while not os.path.exists(gate + ".open"):
            time.sleep(0.05)
        os._exit(1)
    tr.count_up("taxed")
    return {"tax": row["id"] % 3}
'''
ORDERS = 1000
GOOD = [number for number in range(ORDERS) if number % 100]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def lay_out(folder):
    (folder / "pricing").mkdir(parents=True)
    (folder / "pricing" / "__init__.py").touch()
    (folder / "pricing" / "rules.py").write_text(RULES)
    (folder / "late_import.py").write_text("UNIT = 5\n")
    (folder / "unused.py").write_text("")
    (folder / "totals.py").write_text(JOB)
    return folder / "totals.py"


def arguments(folder, *options):
    """Write the job's inputs, and return its command line."""
    lines = (f"{number if number % 100 else 'bad'}\titem{number % 2}\n" for number in range(ORDERS))
    (folder / "orders.tsv").write_text("".join(lines))
    (folder / "rate.txt").write_text("2")
    generic = ["-D", "tailrace.spark.small=0", "-files", f"{folder}/rate.txt#rate", "--stats", f"{folder}/stats.json"]
    return [*generic, f"{folder}/orders.tsv", f"{folder}/out", *options]


def check_results(folder, engine="spark"):
    totals = [sum(10 + number % 3 for number in GOOD if number % 2 == item) for item in (0, 1)]
    assert (folder / "out" / "totals.tsv").read_text() == f"item\ttotal\nitem0\t{totals[0]}\nitem1\t{totals[1]}\n"
    statistics = json.loads((folder / "stats.json").read_text())
    assert [flow["engine"] for flow in statistics["flows"]] == [engine]
    assert statistics["counters"] == {"priced": len(GOOD), "taxed": len(GOOD)}
    counts = [sorted(statistics[kind].values()) for kind in ("read", "written", "trapped")]
    assert counts == [[ORDERS], [2, len(GOOD)], [ORDERS - len(GOOD)]]
