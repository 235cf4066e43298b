"""Whether this process handles enough text to repay loading a kernel. Many files of middling size add up."""

KERNEL_BYTES = 16 << 20

_SMALLEST_SHARE = 256  # a kernel gains nothing on a piece that is a smaller part of that
_bytes_seen = 0


def is_much(size: int) -> bool:
    return size >= KERNEL_BYTES


def worth_a_kernel(piece: int, whole: int = 0) -> bool:
    """Count a piece of text, which belongs to a `whole` of at least that size."""
    global _bytes_seen
    _bytes_seen += piece
    return is_much(max(whole, _bytes_seen)) and piece * _SMALLEST_SHARE >= KERNEL_BYTES
