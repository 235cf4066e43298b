"""Machine operations that kernels need and Numba does not offer. `intrinsics` has their code. None checks bounds."""

from typing import Any

SHORT = 32  # a copy of this fixed length needs no branch, so short values are copied with what follows them


def load64(array: Any, index: Any) -> Any:
    """The eight bytes at `array[index]`, as a uint64."""


def load32(array: Any, index: Any) -> Any:
    """The four bytes at `array[index]`, as a uint64."""


def prefetch(array: Any, index: Any) -> None:
    """Start to bring `array[index]` into the cache. An index out of range does no harm."""


def equal_bits(array: Any, index: Any, code: Any) -> Any:
    """A bit for each of the 64 bytes at `array[index]`, set where the byte is `code`."""


def count_bits(word: Any) -> Any:
    """How many bits of a uint64 are set."""


def lowest_bit(word: Any) -> Any:
    """The place of the lowest bit of a uint64 that is set, or 64."""


def high_product(left: Any, right: Any) -> Any:
    """The upper 64 bits of the product of two uint64."""


def copy_short(target: Any, at: Any, source: Any, start: Any) -> None:
    """Copy `SHORT` bytes. This one and the next also run as plain Python."""
    copy_bytes(target, at, source, start, SHORT)


def copy_bytes(target: Any, at: Any, source: Any, start: Any, count: Any) -> None:
    """Copy bytes that do not overlap."""
    target[at : at + count] = source[start : start + count]
