"""Whether this process handles enough text to repay loading a kernel. Many files of middling size add up."""

KERNEL_BYTES = 16 << 20

_SMALLEST_SHARE = 256  # a kernel gains nothing on a piece that is a smaller part of that
_BYTES_A_VALUE = 2 << 10  # Python takes about as long over one value as NumPy does over this much text
_bytes_seen = _values_seen = 0


def is_much(size: int) -> bool:
    return size >= KERNEL_BYTES


def worth_a_kernel(piece: int, whole: int = 0) -> bool:
    """Count a piece of text, which belongs to a `whole` of at least that size."""
    global _bytes_seen
    _bytes_seen += piece
    return is_much(max(whole, _bytes_seen)) and piece * _SMALLEST_SHARE >= KERNEL_BYTES


def too_many_for_python(values: int) -> bool:
    """Count values or lines that, without a kernel, would be converted one by one."""
    global _values_seen
    _values_seen += values
    return is_much(_values_seen * _BYTES_A_VALUE)
