"""A commit cut short at each of its steps, on a disk and on a file system that only moves files."""

import errno
import os
import shutil
import signal
import threading
from contextlib import contextmanager
from functools import partial
from itertools import count, product

import pyarrow as pa
import pyarrow.fs
import pytest

import tailrace as tr
from tailrace.errors import OutputError, SourceError
from tailrace.plan.declared import as_fields
from tailrace.schemes.output import Target, Transaction
from tailrace.schemes.source import Source
from tailrace.settings import Settings
from tailrace.storage import commit, locks
from tailrace.storage.files import using_file_systems
from tailrace.storage.place import LocalPlace
from tailrace.storage.remote_place import RemotePlace
from tests.outputs.helpers import held, leftovers, numbers, tree, write

FIELDS = as_fields({"n": int, "day": str})
OLD, NEW = {1: "a", 2: "b"}, {3: "a", 4: "b", 5: "c"}
CASES = {  # a path, how it is written the second time, and what it should then hold
    "file": ("out.parquet", {}, [3, 4, 5]),
    "folder": ("out", {}, [3, 4, 5]),
    "partitioned": ("out", {"partition_by": "day"}, [3, 4, 5]),
    "partitions": ("out", {"partition_by": "day", "mode": "partitions"}, [3, 4, 5]),
    "append": ("out", {"mode": "append"}, [1, 2, 3, 4, 5]),
}
STEPS = ["write", "move_to", "remove_file", "remove_folder", "make_folder"]


@pytest.fixture(params=["disk", "store"])
def root(request, tmp_path):
    """Maps the name of a folder in tmp_path to a path for it."""
    if request.param == "disk":
        yield lambda name: str(tmp_path / name)
        return
    system = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    with using_file_systems(lambda uri: (system, uri.removeprefix("store://"))):
        yield lambda name: f"store://{name}"


def stage(transaction, path, rows, **options):
    output = transaction.stage(Target.declare(path, FIELDS, **options))
    batches = [pa.record_batch({"n": [n], "day": [day]}) for n, day in rows.items()]
    for index, share in enumerate([batches] if output.target.single_file else [[batch] for batch in batches]):
        output.keep(output.write_part(index, share))
    return output


def put(path, rows, **options):
    with Transaction([], Settings()) as transaction:
        stage(transaction, path, rows, **options)
        transaction.commit()


def state(path):
    try:
        source = Source.declare(path)
    except SourceError as error:
        return "unfinished" if "unfinished" in str(error) else None
    shares = source.splits(source.files(), 1 << 20)
    return sorted(n for share in shares for batch in source.read(share, ["n"]) for n in batch["n"].to_pylist())


@contextmanager
def before_each_step(action):
    """Call `action` before each operation that changes a file, one at a time."""
    turn = threading.RLock()

    def spied(original):
        def step(*arguments):
            with turn:
                action()
                return original(*arguments)

        return step

    with pytest.MonkeyPatch.context() as patch:
        for kind, name in product((LocalPlace, RemotePlace), STEPS):
            patch.setattr(kind, name, spied(getattr(kind, name)))
        patch.setattr(commit, "exchange", spied(commit.exchange))
        yield


@pytest.mark.parametrize("existed", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_a_kill_at_any_step_leaves_old_new_or_unfinished_and_a_rerun_repairs_it(tmp_path, root, case, existed):
    name, options, new = CASES[case]
    old, new = ([1, 2], new) if existed else (None, [3, 4, 5])
    (tmp_path / "live").mkdir()
    if existed:
        put(root(f"live/{name}"), OLD, **options)
    moments = count()

    def photograph():  # a claim would be of a live process: this one
        shutil.copytree(tmp_path / "live", tmp_path / str(next(moments)), ignore=shutil.ignore_patterns("*.claim"))

    with before_each_step(photograph):
        put(root(f"live/{name}"), NEW, **options)
    seen = []
    for moment in range(next(moments)):
        path = root(f"{moment}/{name}")
        seen.append(state(path))
        if not (case == "append" and seen[-1] == new):
            put(path, NEW, **options)
            assert state(path) == new
            assert not leftovers(tmp_path / str(moment))
    is_one_rename = case == "file" or (case in ("folder", "partitioned") and "://" not in root(""))
    assert all(found in (old, new) or (found == "unfinished" and not is_one_rename) for found in seen), seen
    assert (seen[0], seen[-1]) == (old, new)


@pytest.mark.parametrize("case", CASES)
def test_a_disk_that_fills_at_any_step_leaves_old_or_new(tmp_path, root, case):
    name, options, new = CASES[case]
    for failing in count():
        path, steps = root(f"{failing}/{name}"), count()
        put(path, OLD, **options)

        def fail_once(steps=steps, failing=failing):
            if next(steps) == failing:
                raise OSError(errno.ENOSPC, "full")

        try:
            with before_each_step(fail_once):
                put(path, NEW, **options)
            outcomes = [new]
        except OutputError as error:
            outcomes = [[1, 2], new] if "No space left on device" in str(error) else []
        assert state(path) in outcomes
        if state(path) != new:
            put(path, NEW, **options)
            assert state(path) == new
        if next(steps) <= failing:
            break
    assert failing > 5


def test_an_unfinished_folder_is_refused_however_it_is_reached(tmp_path):
    put(str(tmp_path / "all/out"), OLD, partition_by="day")
    (tmp_path / "all/out/_UNFINISHED").write_text("{}")
    for path in ["all/out", "all/out/day=a", "all/out/*/*.parquet", "all", "all/*/day=a", "all/**/*.parquet"]:
        with pytest.raises(SourceError, match="unfinished"):
            tr.read(str(tmp_path / path)).rows()


def test_only_kept_attempts_are_committed(root):
    with Transaction([], Settings()) as transaction:
        output = stage(transaction, root("out"), OLD)
        output.write_part(0, [pa.record_batch({"n": [9], "day": ["z"]})])
        transaction.commit()
    assert state(root("out")) == [1, 2]


@pytest.mark.parametrize("name", ["out", "out.parquet"])
def test_a_second_run_to_one_output_is_refused(root, name, monkeypatch):
    monkeypatch.setattr(locks, "BEAT_SECONDS", 0.05)
    with Transaction([], Settings()) as first:
        stage(first, root(f"in/{name}"), OLD)
        with pytest.raises(OutputError, match="another run is writing"):
            put(root(f"in/{name}"), NEW)
        first.commit()
    assert state(root(f"in/{name}")) == [1, 2]


@pytest.mark.parametrize("root", ["store"], indirect=True)
def test_a_run_that_has_lost_its_lease_cannot_commit(root, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0)
    with Transaction([], Settings()) as stalled:
        stage(stalled, root("out"), OLD)
        put(root("out"), NEW)
        with pytest.raises(OutputError, match="another run"):
            stalled.commit()
    assert state(root("out")) == [3, 4, 5]


def test_racing_runs_never_mix(tmp_path):
    path, refusals = str(tmp_path / "deep/out"), []

    def race(number):
        for _ in range(15):
            try:
                put(path, {number: "a", number + 100: "b"}, partition_by="day", mode="partitions")
            except OutputError as error:
                refusals.append(str(error))

    racers = [threading.Thread(target=race, args=(number,)) for number in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    first, second = state(path)
    assert second == first + 100
    assert all("another run is writing" in refusal for refusal in refusals), refusals


def test_a_file_that_appears_during_the_run_is_not_replaced(tmp_path):
    with Transaction([], Settings()) as transaction:
        stage(transaction, str(tmp_path / "out.parquet"), NEW)
        (tmp_path / "out.parquet").write_text("mine")
        with pytest.raises(OutputError, match="did not write it"):
            transaction.commit()
    assert tree(tmp_path) == {"out.parquet": b"mine"}


def test_a_private_output_is_staged_in_private(tmp_path):
    put(str(tmp_path / "out.parquet"), OLD)
    os.chmod(tmp_path / "out.parquet", 0o600)
    with Transaction([], Settings()) as transaction:
        assert os.stat(stage(transaction, str(tmp_path / "out.parquet"), NEW).staging).st_mode & 0o077 == 0


def test_ctrl_c_during_the_commit_waits_for_it(tmp_path, monkeypatch, ctrl_c_works):
    def interrupted(original, *arguments):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        original(*arguments)

    flow = tr.Flow("two", numbers(1).write(tmp_path / "a.csv"), numbers(2).write(tmp_path / "b.csv"))
    move = partial(interrupted, LocalPlace.move_to)
    monkeypatch.setattr(LocalPlace, "move_to", lambda *arguments: move(*arguments))
    with pytest.raises(KeyboardInterrupt):
        flow.run()
    assert (held(tmp_path / "a.csv"), held(tmp_path / "b.csv")) == ([1], [2])
    assert not leftovers(tmp_path)


def test_a_disk_error_that_only_an_early_flush_sees_fails_the_run(tmp_path, monkeypatch):
    put(str(tmp_path / "out.csv"), OLD)
    reported = threading.Event()

    def fail_once(_):
        if not reported.is_set():
            reported.set()
            raise OSError(errno.EIO, "")

    def slow_batches():
        assert reported.wait(30)
        yield pa.record_batch({"n": [3], "day": ["a"]})

    with Transaction([], Settings()) as transaction:
        output = transaction.stage(Target.declare(str(tmp_path / "out.csv"), FIELDS))
        monkeypatch.setattr(LocalPlace, "sync", fail_once)
        with pytest.raises(OutputError, match=r"cannot write .*out\.csv: Input/output error"):
            output.write_part(0, slow_batches())
    assert (held(tmp_path / "out.csv"), leftovers(tmp_path)) == ([1, 2], [])


def test_a_mount_point_is_staged_from_inside(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: path.endswith("out"))
    folder = os.stat(tmp_path / "out").st_ino
    for value in [1, 2]:
        write(numbers(value), tmp_path / "out")
    assert (held(tmp_path / "out"), os.stat(tmp_path / "out").st_ino) == ([2], folder)
    assert not leftovers(tmp_path)
