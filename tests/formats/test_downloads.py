"""An object that is fetched ahead reads as a plain file does, in few requests and little memory."""

import io
import random

import pyarrow as pa
import pytest

from tailrace.storage import downloads
from tailrace.storage.downloads import Download

BLOCK = 16


class Stored:
    def __init__(self, size):
        self.data, self.requests = random.Random(size).randbytes(size), []

    def size(self):
        return len(self.data)

    def read_at(self, size, start):
        self.requests.append(range(start, min(start + size, len(self.data))))
        return pa.BufferReader(self.data).read_at(size, start)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", BLOCK)


@pytest.mark.parametrize("seed", range(40))
def test_any_reads_give_the_files_bytes(seed):
    dice = random.Random(seed)
    size = dice.choice([0, 1, BLOCK, 10 * BLOCK + 3, 700 * BLOCK])
    stored = Stored(size)
    expected = [range(*sorted(dice.randrange(size + 99) for _ in "ab")) for _ in range(dice.randrange(4))]
    with Download(lambda: stored, expected) as download, io.BytesIO(stored.data) as plain:
        for _ in range(200):
            if dice.random() < 0.3:
                move = dice.choice([(dice.randrange(size + 20), io.SEEK_SET), (-dice.randint(0, size), io.SEEK_END)])
                assert download.seek(*move) == plain.seek(*move)
            length = dice.choice([0, 1, BLOCK, dice.randrange(5 * BLOCK), dice.randrange(200 * BLOCK), -1])
            assert download.read(length) == plain.read(length)
            assert download.tell() == plain.tell()


@pytest.mark.parametrize("expected", [[], [range(5000 * BLOCK)]])
def test_reading_through_takes_large_requests_and_holds_little(expected):
    stored = Stored(5000 * BLOCK)
    with Download(lambda: stored, expected) as download:
        while download.read(5):
            assert len(download._blocks) < 250
    assert sum(map(len, stored.requests)) == stored.size()
    assert len(stored.requests) < 5000 / 10


def test_what_a_jumping_reader_leaves_behind_is_dropped():
    stored = Stored(20_000 * BLOCK)
    with Download(lambda: stored) as download:
        for start in range(0, stored.size(), 500 * BLOCK):
            download.seek(start)
            assert download.read(40 * BLOCK) == stored.data[start : start + 40 * BLOCK]
            assert len(download._blocks) < 400


def test_nothing_is_fetched_between_the_expected_ranges():
    stored, expected = Stored(1000 * BLOCK), [range(600 * BLOCK, 900 * BLOCK), range(BLOCK, 300 * BLOCK)]
    with Download(lambda: stored, expected) as download:
        for span in expected:
            download.seek(span.start)
            download.read(len(span))
    assert sorted(at for span in stored.requests for at in span) == sorted(at for span in expected for at in span)


def test_a_failed_request_fails_the_read():
    class Failing(Stored):
        def read_at(self, size, start):
            raise OSError("the network is down")

    with pytest.raises(OSError, match="network is down"), Download(lambda: Failing(100)) as download:
        pa.PythonFile(download, mode="r").read()
