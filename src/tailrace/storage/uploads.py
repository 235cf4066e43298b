"""Writing to an object store no faster than it takes the bytes. PyArrow would queue a whole output in memory."""

import pyarrow as pa

WAITING_BYTES = 128 << 20


def paced(stream: pa.NativeFile) -> pa.NativeFile:
    """Closing the result closes `stream`."""
    return pa.PythonFile(_Paced(stream), mode="w")


class _Paced:
    def __init__(self, stream: pa.NativeFile) -> None:
        self._stream, self._waiting = stream, 0

    @property
    def closed(self) -> bool:
        return bool(self._stream.closed)

    def write(self, data: bytes) -> None:
        if self._waiting >= WAITING_BYTES:
            self.flush()
        self._waiting += self._stream.write(data)

    def flush(self) -> None:
        self._stream.flush()
        self._waiting = 0

    def close(self) -> None:
        self._stream.close()
