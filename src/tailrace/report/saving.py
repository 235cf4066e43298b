"""Writing a picture, a page or statistics to one small local file."""

import os

from tailrace.errors import OutputError

PAGE_START = "<!doctype html>\n<!-- A Tailrace report -->\n"
STATISTICS_START = '{\n  "version": '


def require_writable(path: str, start: str = "") -> None:
    """Refuse now what `save` would refuse after a long run. A file is replaced only if it has this `start`."""
    if "://" in path:
        raise OutputError(f"cannot write {path}: reports, statistics and diagrams go to local files")
    if os.path.isdir(path) or path.endswith(os.sep):
        raise OutputError(f"cannot write {path}: it is a folder; give a file's name")
    folder = os.path.dirname(os.path.abspath(path))
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not os.path.isdir(folder) or not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise OutputError(f"cannot write {path}: {folder} is not a folder that may be written to")
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if not start.encode().startswith(file.read(len(start))):
                raise OutputError(f"{path} exists and holds something else; remove it, or choose another name")


def save(path: str, content: bytes, start: str = "") -> None:
    require_writable(path, start)
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
