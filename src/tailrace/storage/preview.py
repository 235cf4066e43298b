"""A look at files before a pipe is built, for a job whose input comes in several layouts. No engine runs."""

from tailrace.errors import SourceError
from tailrace.storage.files import PathLike, reading
from tailrace.storage.listing import list_files, split_paths


def find_files(paths: PathLike) -> list[str]:
    """The files that `read` would take from a file, folder, zip or glob, or several with commas between them."""
    each = split_paths(paths) if isinstance(paths, str) else [str(paths)]
    return [file.name for path in each for file in list_files(path)]


def first_bytes(path: PathLike, size: int = 1 << 20) -> bytes:
    """Up to `size` bytes from the start of one file, decompressed."""
    files = list_files(str(path))
    if len(files) != 1:
        raise SourceError(f"{path} names {len(files)} files, not one")
    with reading(files[0].name), files[0].stream() as stream:
        return bytes(stream.read(size))
