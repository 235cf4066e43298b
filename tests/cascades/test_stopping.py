"""A flow's thread is stopped soon, and only where it leaves nothing broken."""

import random
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import pytest

from tailrace.storage.interrupts import uninterrupted
from tailrace.storage.stoppable import StoppableThread


def started(work):
    outcome = SimpleQueue()
    thread = StoppableThread("test", work, outcome.put)
    thread.start()
    return thread, outcome


def require_stopped(thread, outcome):
    assert isinstance(outcome.get(timeout=20), KeyboardInterrupt)
    thread.join()


def stop_myself():
    threading.current_thread().stop()


def spin():
    while True:
        pass


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def stubborn():
    with suppress(KeyboardInterrupt):
        spin()
    spin()


@pytest.mark.parametrize("work", [spin, lambda: fibonacci(100), stubborn])
def test_busy_work_is_stopped_and_then_nothing_is_watched(work):
    thread, outcome = started(work)
    thread.stop()
    require_stopped(thread, outcome)
    thread.stop()
    assert "tailrace" not in map(sys.monitoring.get_tool, range(6))


def test_a_thread_that_is_stopped_before_its_work_begins_says_so():
    class Early(StoppableThread):
        run = property(lambda self: self.stop() or super().run)

    outcome = SimpleQueue()
    thread = Early("test", spin, outcome.put)
    thread.start()
    require_stopped(thread, outcome)


def test_another_monitoring_tool_keeps_its_number():
    sys.monitoring.use_tool_id(4, "other")
    try:
        require_stopped(*started(lambda: (stop_myself(), spin())))
        assert sys.monitoring.get_tool(4) == "other"
    finally:
        sys.monitoring.free_tool_id(4)


def test_other_threads_go_on():
    release = threading.Event()
    other, other_outcome = started(lambda: release.wait() and fibonacci(10))
    thread, outcome = started(lambda: (stop_myself(), release.set(), other.join(), spin()))
    require_stopped(thread, outcome)
    assert other_outcome.get() is None


def test_a_lock_that_was_waited_for_is_given_back():
    lock, waiting = threading.Lock(), threading.Event()

    def work():
        waiting.set()
        with lock:
            spin()

    with lock:
        thread, outcome = started(work)
        waiting.wait()
        time.sleep(0.05)
        thread.stop()
    require_stopped(thread, outcome)
    assert not lock.locked()


def test_pools_are_left_whole_at_seeded_moments():
    def work():
        while True:
            with ThreadPoolExecutor(2, "stopped-pool") as pool:
                list(pool.map(abs, range(4)))

    moments = random.Random(0)
    for _ in range(50):
        rivals = [started(work) for _ in range(3)]
        time.sleep(moments.random() / 200)
        for thread, _ in rivals:
            thread.stop()
        for rival in rivals:
            require_stopped(*rival)
    assert [thread for thread in threading.enumerate() if thread.name.startswith("stopped-pool")] == []


def in_a_commit(act):
    with uninterrupted():
        act()


def in_clearing_up(act):
    try:
        raise KeyboardInterrupt
    finally:
        act()


def in_leaving_a_block(act):
    class Block:
        def __enter__(self):
            pass

        def __exit__(self, *_):
            act()

    with Block():
        pass


def in_a_finalizer(act):
    weakref.finalize(set(), act)


def in_an_import(act):
    Path("half_imported.py").write_text("import threading\nthreading.current_thread().act()")
    threading.current_thread().act = act
    __import__("half_imported")
    del sys.modules["half_imported"]


@pytest.mark.parametrize("within", [in_a_commit, in_clearing_up, in_leaving_a_block, in_a_finalizer, in_an_import])
def test_what_must_be_finished_is(within, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    results = []
    require_stopped(*started(lambda: (within(lambda: (stop_myself(), results.append(fibonacci(10)))), spin())))
    assert results == [55]
