"""The functions of `records`, compiled. That module stays plain Python, so these are copies that call each other."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from tailrace.kernels import memory, records
from tailrace.kernels.compiling import helper, kernel

_names = {**vars(records), "copy_bytes": memory.copy_bytes}


def _copy(function: Callable[..., Any]) -> Callable[..., Any]:
    return FunctionType(function.__code__, _names)


for _helper in (records.read_zigzag, records.read_vint, records.read_int32, records.write_number):
    _names[_helper.__name__] = helper(_copy(_helper))

decode = kernel(_copy(records.decode))
encode = kernel(_copy(records.encode))
find_pairs = kernel(_copy(records.find_pairs))
