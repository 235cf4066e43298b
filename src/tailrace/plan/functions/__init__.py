"""The function table: each function's types, its spelling on both engines, and when it fails."""

from tailrace.plan.functions.build import all_of, any_of, call, can_fail, cast, lenient, literal, when
from tailrace.plan.functions.render import render
from tailrace.plan.functions.signatures import common_type, storable

__all__ = [
    "all_of",
    "any_of",
    "call",
    "can_fail",
    "cast",
    "common_type",
    "lenient",
    "literal",
    "render",
    "storable",
    "when",
]
