"""Keeps kernels' machine code between runs: beside their source, or else in the user's cache folder."""

import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

_CHECK_BYTES = 4


def cached(name: str, conditions: str, make: Callable[[], bytes]) -> bytes:
    """The code that was made under these conditions from the kernels' present source, or else new code."""
    version = sha256(_source_digest() + conditions.encode()).hexdigest()[:32]
    paths = [folder / f"{name}.{version}.kernel" for folder in _folders()]
    for path in paths:
        with suppress(OSError):
            stored = path.read_bytes()
            if (code := stored[:-_CHECK_BYTES]) and _checked(code) == stored:  # damaged code would crash the process
                return code
    code = make()
    for path in paths:
        with suppress(OSError):
            _save(path, _checked(code))
            return code
    _warn_unkept()
    return code


@cache
def _warn_unkept() -> None:
    advice = "set NUMBA_CACHE_DIR to a folder that can be written"
    print(f"tailrace: compiled kernels cannot be kept, so each run compiles them; {advice}", file=sys.stderr)


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "tailrace")]
    users = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tailrace")
    return [folder for folder in (Path(__file__).parent / "__pycache__", users) if folder.is_absolute()]


@cache
def _source_digest() -> bytes:
    """Of all the modules, since a kernel takes in helpers and constants from others."""
    modules = (each for each in files(__package__).iterdir() if each.name.endswith((".py", ".pyc")))
    return sha256(b"".join(each.read_bytes() for each in sorted(modules, key=str))).digest()


def _checked(code: bytes) -> bytes:
    return code + zlib.crc32(code).to_bytes(_CHECK_BYTES)


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    draft.write_bytes(content)
    draft.replace(path)
