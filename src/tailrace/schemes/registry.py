"""Which scheme a file's extension picks."""

from collections.abc import Sequence
from importlib import import_module

from tailrace.errors import PlanError, listing
from tailrace.schemes.scheme import Scheme
from tailrace.storage.compression import codec_of, format_extension
from tailrace.storage.files import File

# By module and class name, so that a flow imports only the formats that it uses.
_TEXT = {
    ".csv": "delimited.Delimited",
    ".tsv": "delimited.Delimited",
    ".tab": "delimited.Delimited",
    ".jsonl": "jsonlines.JsonLines",
    ".ndjson": "jsonlines.JsonLines",
    ".json": "jsonlines.JsonLines",
    ".txt": "textline.TextLine",
    ".log": "textline.TextLine",
}
_BINARY = {
    ".parquet": "parquet.Parquet",
    ".avro": "avro.Avro",
    ".seq": "sequencefile.SequenceFile",
}
EXTENSIONS = (*_TEXT, *_BINARY)


def scheme_for(path: str) -> Scheme | None:
    """The scheme that a path's extension names. Text formats may have a codec's extension after their own."""
    known = _TEXT if codec_of(path) else _TEXT | _BINARY
    if format_extension(path) not in known:
        return None
    module, name = known[format_extension(path)].split(".")
    scheme: Scheme = getattr(import_module(f"tailrace.schemes.{module}"), name)()
    return scheme.for_path(path)


def scheme_of_files(files: Sequence[File]) -> Scheme:
    """The one scheme that the names of some files agree on."""
    first, *others = {format_extension(file.name): file.name for file in reversed(files)}.values()
    scheme = scheme_for(first)
    if different := next((name for name in others if scheme_for(name) != scheme), None):
        raise PlanError(f"{first} and {different} differ in format. Pick one with a pattern such as *.csv")
    if scheme is None:
        raise PlanError(
            f"cannot tell the format of {first}. Give a scheme (--format to peek and convert), "
            f"or use one of {listing(EXTENSIONS)}"
        )
    return scheme
