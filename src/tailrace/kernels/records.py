"""Turns binary records into columns and back, by following a program. Avro and SequenceFile share it.

A program is a table with a row for each step. A step has two lanes: a range of `numbers` and a range of `content`.
No schema is compiled in, so these functions compile once. They also run as plain Python, on memoryviews, which spares
small files the wait for that: so nothing here may overflow 64 bits, and every index is checked first.
"""

from typing import Any

from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import SHORT, copy_bytes, copy_short

# The columns of a program.
ACTION, SPELLING, ARGUMENT, NEXT, BODY, NUMBER_AT, NUMBER_END, BYTE_AT, BYTE_END, ITEMS_LEFT, ITEMS, ALL_ITEMS = range(
    12
)
COLUMNS = 12
DONE = -1  # in place of a next step

# Each action starts with a number, which is:
NUMBER = 0  # the value
BYTES = 1  # the length of the bytes that follow
CHOICE = 2  # the ARGUMENT of one of the case rows from BODY to NEXT; the lane gets that case's position
REPEAT = 3  # how many items follow before the next such number, with 0 for the end, as in Avro's arrays

# How that number is spelt.
ZIGZAG = 0  # Avro's variable-length integer
VINT = 1  # Hadoop's
INT32 = 2  # four bytes, big-endian
CONSTANT = 3  # not written: it is the step's ARGUMENT
REST = 4  # not written: it is the number of bytes left. As a case's spelling, it matches any number

OK, CUT_SHORT, BAD_NUMBER, BAD_LENGTH, BAD_CHOICE, BAD_COUNT, LEFT_OVER, BAD_SYNC = range(8)

MAX_EMPTY = 1 << 20  # values that take no bytes, and whose count no length therefore bounds
LONGEST_NUMBER = 10
SYNC_SIZE = 16


@helper
def read_zigzag(data: Any, at: int, end: int) -> tuple[int, int]:
    """A number and the position after it; a negative position is a negated problem."""
    if at >= end:
        return 0, -CUT_SHORT
    byte = data[at] & 0xFF
    sign, magnitude, shift = byte & 1, (byte & 0x7F) >> 1, 6
    while byte & 0x80:
        at += 1
        if at >= end:
            return 0, -CUT_SHORT
        byte = data[at] & 0xFF
        if shift == 62 and byte > 1:
            return 0, -BAD_NUMBER
        magnitude |= (byte & 0x7F) << shift
        shift += 7
    return magnitude ^ -sign, at + 1


@helper
def read_vint(data: Any, at: int, end: int) -> tuple[int, int]:
    if at >= end:
        return 0, -CUT_SHORT
    first = (data[at] ^ 0x80) - 0x80
    if first >= -112:
        return first, at + 1
    size = -120 - first if first < -120 else -112 - first
    if size >= end - at:
        return 0, -CUT_SHORT
    if size == 8 and data[at + 1] & 0x80:
        return 0, -BAD_NUMBER
    magnitude = 0
    for index in range(at + 1, at + 1 + size):
        magnitude = (magnitude << 8) | data[index]
    return ~magnitude if first < -120 else magnitude, at + 1 + size


@helper
def read_int32(data: Any, at: int, end: int) -> tuple[int, int]:
    if end - at < 4:
        return 0, -CUT_SHORT
    top = (data[at] ^ 0x80) - 0x80
    return (top << 24) | ((data[at + 1] & 0xFF) << 16) | ((data[at + 2] & 0xFF) << 8) | data[at + 3], at + 4


@helper
def write_number(out: Any, at: int, spelling: int, number: int) -> int:
    """Write a number where there is room for the longest, and return the position after it."""
    sign = number >> 63
    magnitude = number ^ sign
    if spelling == ZIGZAG:
        byte = ((magnitude & 0x3F) << 1) | (sign & 1)
        magnitude >>= 6
        while magnitude:
            out[at] = byte | 0x80
            at += 1
            byte = magnitude & 0x7F
            magnitude >>= 7
        out[at] = byte
        return at + 1
    size = 0
    if spelling == INT32:
        size, magnitude = 4, number
    elif spelling == VINT:
        if number < -112 or number > 127:
            while size < 8 and magnitude >> (8 * size):
                size += 1
            number = (-120 if sign else -112) - size
        out[at] = number & 0xFF
        at += 1
    while size:
        size -= 1
        out[at] = (magnitude >> (8 * size)) & 0xFF
        at += 1
    return at


@kernel
def decode(
    program: Any, first: int, data: Any, starts: Any, ends: Any, rows: Any, numbers: Any, content: Any
) -> tuple[int, int]:
    """Read `rows[i]` records, which must fill `data[starts[i] : ends[i]]`, for each i. Returns a problem and its i.

    A lane that is full is not written, but its cursor moves on: the caller learns the size that it needs from
    what the data really holds, never from what it claims.
    """
    for span in range(len(starts)):
        at, end = starts[span], ends[span]
        if at < 0 or end < at or end > len(data):
            return BAD_LENGTH, span
        if rows[span] < 0 or rows[span] > end - at + MAX_EMPTY:
            return BAD_COUNT, span
        for _ in range(rows[span]):
            step = first
            while step >= 0:
                action, spelling, following = program[step, ACTION], program[step, SPELLING], program[step, NEXT]
                if action == REPEAT and program[step, ITEMS_LEFT]:
                    program[step, ITEMS_LEFT] -= 1
                    step = program[step, BODY]
                    continue
                if spelling == ZIGZAG:
                    number, at = read_zigzag(data, at, end)
                elif spelling == CONSTANT:
                    number = program[step, ARGUMENT]
                elif spelling == VINT:
                    number, at = read_vint(data, at, end)
                elif spelling == INT32:
                    number, at = read_int32(data, at, end)
                else:
                    number = end - at
                if at < 0:
                    return -at, span

                if action == BYTES:
                    if number < 0 or number > end - at:
                        return BAD_LENGTH, span
                    to = program[step, BYTE_AT]
                    if number <= SHORT and to + SHORT <= program[step, BYTE_END] and at + SHORT <= len(data):
                        copy_short(content, to, data, at)
                    elif to + number <= program[step, BYTE_END]:
                        copy_bytes(content, to, data, at, number)
                    program[step, BYTE_AT] = to + number
                    at += number
                elif action == CHOICE:
                    case = program[step, BODY]
                    while case < following and program[case, ARGUMENT] != number and program[case, SPELLING] != REST:
                        case += 1
                    if case == following:
                        return BAD_CHOICE, span
                    number, following = case - program[step, BODY], program[case, NEXT]
                elif action == REPEAT:
                    if number:
                        allowed = len(data) + MAX_EMPTY - program[step, ALL_ITEMS]
                        if number > allowed or number < -allowed:
                            return BAD_COUNT, span
                        if number < 0:  # the items' size in bytes follows
                            number, at = -number, read_zigzag(data, at, end)[1]
                            if at < 0:
                                return -at, span
                        program[step, ITEMS_LEFT] = number
                        program[step, ITEMS] += number
                        program[step, ALL_ITEMS] += number
                        continue
                    number = program[step, ITEMS]
                    program[step, ITEMS] = 0

                to = program[step, NUMBER_AT]
                if to < program[step, NUMBER_END]:
                    numbers[to] = number
                program[step, NUMBER_AT] = to + 1
                step = following
        if at != end:
            return LEFT_OVER, span
    return OK, 0


@kernel
def encode(program: Any, first: int, numbers: Any, content: Any, out: Any, ends: Any) -> int:
    """Write a record for each item of `ends`, which gets the position after it. Returns a problem."""
    at = 0
    for row in range(len(ends)):
        step = first
        while step >= 0:
            action, spelling, following = program[step, ACTION], program[step, SPELLING], program[step, NEXT]
            if at + LONGEST_NUMBER > len(out):
                return CUT_SHORT
            if action == REPEAT and program[step, ITEMS_LEFT]:
                program[step, ITEMS_LEFT] -= 1
                if program[step, ITEMS_LEFT]:
                    following = program[step, BODY]
                else:
                    out[at] = 0
                    at += 1
                step = following
                continue
            number = program[step, ARGUMENT]
            if spelling != CONSTANT:
                index = program[step, NUMBER_AT]
                if index >= program[step, NUMBER_END]:
                    return BAD_COUNT
                number = numbers[index]
                program[step, NUMBER_AT] = index + 1

            if action == CHOICE:
                if number < 0 or number >= following - program[step, BODY]:
                    return BAD_CHOICE
                case = program[step, BODY] + number
                number, following = program[case, ARGUMENT], program[case, NEXT]
            elif action == REPEAT and number > 0:
                program[step, ITEMS_LEFT] = number
                following = program[step, BODY]
            at = write_number(out, at, spelling, number)
            if action == BYTES:
                start = program[step, BYTE_AT]
                if number < 0 or number > program[step, BYTE_END] - start or number > len(out) - at:
                    return BAD_LENGTH
                if number <= SHORT and start + SHORT <= len(content) and at + SHORT <= len(out):
                    copy_short(out, at, content, start)
                else:
                    copy_bytes(out, at, content, start, number)
                program[step, BYTE_AT] = start + number
                at += number
            step = following
        ends[row] = at
    return OK


@kernel
def find_pairs(data: Any, sync: Any, bounds: Any) -> tuple[int, int, int]:
    """Locate a SequenceFile's whole records in `data`: each gets a key start, a value start and an end in `bounds`.

    Returns a problem, the number of records, and the position after the last.
    """
    at = count = 0
    while len(data) - at >= 8 and 3 * count + 3 <= len(bounds):
        size = read_int32(data, at, len(data))[0]
        if size == -1:
            if len(data) - at < 4 + SYNC_SIZE:
                break
            for index in range(SYNC_SIZE):
                if data[at + 4 + index] != sync[index]:
                    return BAD_SYNC, count, at
            at += 4 + SYNC_SIZE
            continue
        key_size = read_int32(data, at + 4, len(data))[0]
        if key_size < 0 or key_size > size:
            return BAD_LENGTH, count, at
        if size > len(data) - at - 8:
            break
        bounds[3 * count], bounds[3 * count + 1], bounds[3 * count + 2] = at + 8, at + 8 + key_size, at + 8 + size
        at += 8 + size
        count += 1
    return OK, count, at
