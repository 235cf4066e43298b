"""Runs code that releases the GIL on several threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice


def map_ahead[T, R](
    function: Callable[[T], R], items: Iterable[T], threads: int, ahead: int | None = None
) -> Iterator[R]:
    """Like `map`, with results being made `ahead`: by default, two a thread. The caller's thread takes the items."""
    items = iter(items)
    if len(first := list(islice(items, 2))) < 2:  # not worth starting a thread
        yield from map(function, first)
        return
    items = chain(iter(first), items)
    del first  # or two large items would be held to the end
    waiting: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads, "tailrace-work") as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > (ahead or 2 * threads):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
