"""Time collecting flows beside their floor: start-up, and the same fields read and written with nothing in between.

Usage: python benchmarks/floors.py
"""

import sys

from timing import HERE, WORK, compare, python, report, tailrace

FLOORS = {"sealife": "avro", "dives": "parquet", "hot-key": "parquet"}


def copy(case, path):
    """One measured process."""
    from lookalikes import COLLECTED_BY
    from peers import SIGHTING

    import tailrace as tr

    places = SIGHTING if case == "sealife" else {"id": 0, "site": 25, "species": 40, "key": int(COLLECTED_BY[case][1:])}
    options = {"sep": "\t", "header": False, "quote": None, "null": None}
    rows = tr.read(path, tr.Delimited(list(places), positions=list(places.values()), width=49, **options))
    tr.Flow("floor", rows.write(WORK / "out" / f"floor.{FLOORS[case]}", mode="replace")).run()


def main():
    from jobs import generated

    path = generated("sealife", 1)
    job = tailrace("run", "sealife", path, WORK / "out" / "floors", "--only", "rank", "--force")
    for case in FLOORS:
        ours = job if case == "sealife" else python(HERE / "lookalikes.py", "--run", "tailrace", case, path)
        report(case, compare({"tailrace": ours, "floor": python(__file__, case, path)}, 5))


if __name__ == "__main__":
    copy(*sys.argv[1:]) if sys.argv[1:] else main()
