"""Bytes, their spellings as text, and digests."""

from tailrace.plan import types as t
from tailrace.plan.functions.signatures import ANY, Variable, is_nested, takes
from tailrace.plan.functions.spelling import mapped, without_negative_zero
from tailrace.plan.functions.table import Failure, Function, Site
from tailrace.plan.types import Type

_DATA = Variable("text or bytes", lambda kind: kind in (t.TEXT, t.BYTES), t.TEXT)
_DIGEST = takes(_DATA, gives=t.TEXT)
_ENCODED = takes(t.BYTES, gives=t.TEXT)
_HEX = "In lower-case hexadecimal."


def _decoding(encoding: str, duckdb: str, spark: str, pattern: str, multiple: int) -> Function:
    def spell(site: Site) -> str:
        allowed = site.apply("full_match", (site[0], t.TEXT), options=(pattern,))
        text = f"CASE WHEN {allowed} AND length({site[0]}) % {multiple} = 0 THEN {site[0]} END"
        return f"{spark if site.spark else duckdb}({text})"

    usage, failure = f's.str.decode("{encoding}")', Failure(f"it is not {encoding}", f"{{0}} is not {encoding}")
    return Function(f"from_{encoding}", takes(t.TEXT, gives=t.BYTES), usage, "The bytes spelt.", spell, fails=failure)


def _canonical(site: Site, value: str, kind: Type) -> str:
    """Text that is the same for equal values, and is never null."""
    match kind:
        case t.List(item):
            digests = mapped(site, value, lambda each: f"md5({_canonical(site, each, item)})")
            text = site.apply("list_join", (digests, t.List(t.TEXT)), options=("",))
        case t.Map():
            entries = site.apply("map_entries", (value, kind))
            entry = t.Record(t.Fields({"key": kind.key, "value": kind.value}))
            digests = mapped(site, entries, lambda each: f"md5({_canonical(site, each, entry)})")
            ordered = site.apply("list_sort", (digests, t.List(t.TEXT)), options=(False,))
            text = site.apply("list_join", (ordered, t.List(t.TEXT)), options=("",))
        case t.Record(fields):
            members = (
                _member(site, site.apply("field", (value, kind), options=(name,)), fields[name]) for name in fields
            )
            text = f"CASE WHEN {value} IS NOT NULL THEN concat({', '.join(members)}) END"
        case t.BYTES:
            text = site.apply("to_hex", (value, kind))
        case _:
            text = site.cast(without_negative_zero(site, value, kind), kind, t.TEXT)
    return f"coalesce({text}, {site.constant(chr(0xFFFD) + 'null')})"


def _member(site: Site, value: str, kind: Type) -> str:
    text = _canonical(site, value, kind)
    return f"md5({text})" if kind == t.TEXT or is_nested(kind) else f"{text} || ','"


def _hash(site: Site) -> str:
    text = _canonical(site, site[0], site.types[0])
    if site.spark:
        return f"CAST(conv(substr(md5({text}), 1, 15), 16, 10) AS BIGINT)"
    # The number has the first byte lowest. Turning it round is quicker than going through hexadecimal.
    start = site.share(f"CAST(md5_number({text}) & CAST({2**64 - 1} AS UHUGEINT) AS UBIGINT)")
    moved = (f"((({start} >> {8 * place}) & 255) << {52 - 8 * place})" for place in range(7))
    return f"CAST({' | '.join(moved)} | ({start} >> 60) AS BIGINT)"


ROWS = [
    Function(
        "byte_length",
        takes(_DATA, gives=t.INT64),
        "b.bytes.len()",
        "The number of bytes; for text, in UTF-8.",
        lambda site: site.fill("strlen({0})" if site.types[0] == t.TEXT else "octet_length({0})"),
        "CAST(octet_length({0}) AS BIGINT)",
    ),
    Function("to_hex", _ENCODED, 'b.bytes.encode("hex")', _HEX, "lower(hex({0}))"),
    Function(
        "to_base64",
        _ENCODED,
        'b.bytes.encode("base64")',
        "Padded, on one line.",
        "to_base64({0})",
        r"replace(base64({0}), '\r\n', '')",
    ),
    _decoding("hex", "unhex", "unhex", "[0-9a-fA-F]*", 2),
    _decoding("base64", "from_base64", "unbase64", "[A-Za-z0-9+/]*={0,2}", 4),
    Function("md5", _DIGEST, 'a.digest("md5")', _HEX, "md5({0})"),
    Function("sha1", _DIGEST, 'a.digest("sha1")', _HEX, "sha1({0})"),
    Function("sha256", _DIGEST, 'a.digest("sha256")', _HEX, "sha256({0})", "sha2({0}, 256)"),
    Function(
        "hash",
        takes(ANY, gives=t.INT64),
        "a.hash()",
        "The first 60 bits of the MD5 of the value as text. Null has a hash too.",
        _hash,
    ),
]

# For the local engine's own plans: Spark's hash would give other numbers.
BUCKET = Function(
    "bucket",
    takes(repeated=(ANY,), gives=t.INT64),
    "",
    "A number below the option, which is the same for equal values.",
    lambda site: f"CAST(hash({', '.join(site.arguments)}) % {site.options[0]} AS BIGINT)",
)
