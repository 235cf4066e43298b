"""Time collecting flows beside their floor: start-up, and the same fields read and written with nothing in between.

Usage: python benchmarks/floors.py
"""

import sys

from timing import HERE, WORK, compare, python, report, tailrace

FLOORS = {"sealife": "avro", "dives-avro": "avro", "dives": "parquet", "hot-key": "parquet"}


def copy(case, path):
    """One measured process."""
    from lookalikes import COLLECTED
    from peers import SIGHTING

    import tailrace as tr

    places = SIGHTING
    if case in COLLECTED:
        key, fields = COLLECTED[case]
        places = {name: int(field[1:]) for name, field in {**fields, "key": key}.items()}
    options = {"sep": "\t", "header": False, "quote": None, "null": None}
    rows = tr.read(path, tr.Delimited(list(places), positions=list(places.values()), width=49, **options))
    tr.Flow("floor", rows.write(WORK / "out" / f"floor.{FLOORS[case]}", mode="replace")).run()


def main():
    from jobs import generated
    from lookalikes import output

    path = generated("sealife", 1)
    job = tailrace("run", "sealife", path, WORK / "out" / "floors", "--only", "rank", "--force")
    for case in FLOORS:
        ours = job if case == "sealife" else python(HERE / "lookalikes.py", "--run", "tailrace", case, path)
        ours_to = WORK / "out" / "floors" if case == "sealife" else output("tailrace", case)
        outputs = {"tailrace": ours_to, "floor": WORK / "out" / f"floor.{FLOORS[case]}"}
        report(case, compare({"tailrace": ours, "floor": python(__file__, case, path)}, 5, outputs))


if __name__ == "__main__":
    copy(*sys.argv[1:]) if sys.argv[1:] else main()
