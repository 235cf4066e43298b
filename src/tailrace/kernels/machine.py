"""What compiling a kernel and calling it must agree on."""

from typing import Any, NamedTuple

import llvmlite.binding as llvm

ENTRY = "tailrace_entry"
MOST_RESULTS = 4


class Kind(NamedTuple):
    """The type of an argument. A number has no dimensions."""

    dtype: str
    dimensions: int = 0
    contiguous: bool = True


def _features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # on some systems, LLVM knows only the processor's name
        return ""


llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
PROCESSOR = llvm.get_process_triple(), llvm.get_host_cpu_name(), _features()


def target_machine() -> Any:
    triple, name, features = PROCESSOR
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=3, jit=True)
