"""Kills a cascade with SIGKILL at seeded moments, and checks what is left and what a rerun makes of it.

    python -m tests.cascades.killing FOLDER MOMENTS

Even moments are points in time. Odd ones come just before a file operation, which crowds them into the commits.
Each run is a fork of this process, which imports everything and runs nothing.
"""

import gc
import os
import pickle
import random
import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from importlib import import_module
from itertools import count
from pathlib import Path

import tailrace as tr
from tailrace import col
from tailrace.errors import SourceError
from tests.cascades.helpers import NUMBERS, plant
from tests.outputs.helpers import leftovers

ROWS = 1000
FILES, FOLDERS, TRAP = ["total.csv", "apart.parquet"], ["copy", "by_rest", "log"], "bad.jsonl"
OPERATIONS = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "fcntl.flock"}


def cascade():
    rows = tr.read("in.csv", NUMBERS, trap=TRAP)
    copied = rows.write("copy", parts=3)
    saved = copied.read().assign(rest=col("n") % 3).checkpoint("saved")
    later = [
        saved.agg(n=col("n").sum(), rows=tr.count()).write("total.csv"),
        saved.write("by_rest", partition_by="rest", mode="partitions"),
        saved.write("log", mode="append"),
    ]
    apart = tr.read("in.csv", tr.TextLine()).agg(n=col("offset").sum()).write("apart.parquet")
    return tr.Cascade("nightly", tr.Flow("B", *later), tr.Flow("A", copied), tr.Flow("C", apart))


def rows_at(path):
    if not os.path.exists(path):
        return None
    if path == TRAP:
        return Path(TRAP).read_text()
    try:
        return sorted(tuple(row.values()) for row in tr.read(path).rows())
    except SourceError as error:
        if "unfinished" not in str(error):
            raise
        return "unfinished"


def outputs():
    return {path: rows_at(path) for path in [*FILES, *FOLDERS, TRAP]}


def forked(work, kill_after=None):
    """What `work` returns in a child process, or None if that was killed."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(child, signal.SIGKILL)
        with open(reading, "rb") as pipe:
            answer = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL), f"the child ended with status {status}"
        return None if status else pickle.loads(answer)
    try:
        with open(writing, "wb") as pipe:
            pickle.dump(work(), pipe)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def run(fatal_operation=None):
    """Run the cascade, and return its seconds and its number of file operations."""
    operations, started = count(), time.perf_counter()

    def audit(event, _):
        if event in OPERATIONS and next(operations) == fatal_operation:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(audit)
    cascade().run()
    return time.perf_counter() - started, next(operations)


def rerun():
    left = outputs()
    cascade().run()
    return left, outputs()


def enter(folder, template):
    os.chdir(folder.parent)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(template, folder)
    os.chdir(folder)


def main(folder, moments):
    work, first_night, second_night = (folder / name for name in ["work", "first", "second"])
    first_night.mkdir(parents=True)
    os.environ["TMPDIR"] = str(folder)
    plant(first_night / "in.csv", *range(ROWS), "first")
    enter(work, first_night)
    for module in forked(lambda: rerun() and list(sys.modules)):
        if module.startswith(("tailrace", "pyarrow", "pandas")):
            import_module(module)
    gc.freeze()
    plant("in.csv", *range(ROWS, 2 * ROWS), "second")
    shutil.copytree(work, second_night)

    nights = []
    for template in (first_night, second_night):
        enter(work, template)
        nights.append((template, forked(outputs), *forked(run), forked(outputs)))
    seen = Counter()
    for moment in range(moments):
        rng = random.Random(moment)
        template, old, seconds, operations, new = rng.choice(nights)
        enter(work, template)
        if moment % 2:
            finished = forked(lambda: run(rng.randrange(operations)))  # noqa: B023
        else:
            finished = forked(run, kill_after=rng.uniform(0, seconds))
        left, repaired = forked(rerun)
        for path, rows in left.items():
            allowed = {"old": old[path], "new": new[path], **({"unfinished": "unfinished"} if path in FOLDERS else {})}
            assert rows in allowed.values(), f"moment {moment} left {path} partial"
            seen.update(name for name, value in allowed.items() if rows == value)
        assert repaired == new, f"the rerun after moment {moment} differs from a clean run"
        assert not leftovers(work), f"the rerun after moment {moment} left {leftovers(work)}"
        assert not list(folder.glob("tailrace-*")), f"the rerun after moment {moment} left a scratch folder"
        seen["kills"] += not finished
    print(", ".join(f"{amount} {name}" for name, amount in sorted(seen.items())))
    assert seen["kills"], "every run had ended before its kill"


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
