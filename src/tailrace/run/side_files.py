"""Files that a job's own code opens, found by one call wherever that code runs."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

from tailrace.errors import SourceError, listing, suggestion
from tailrace.run.job import current_settings
from tailrace.settings import SideFile


def side_file(name: str) -> Path:
    """The local path of a file given with `-files`, or of the unpacked folder of one given with `-archives`.

    Call it where the file is opened: inside a Python function that runs on Spark, it gives that machine's copy.
    """
    settings = current_settings()
    given = {file.name: file for file in settings.side_files}
    if name not in given:
        raise SourceError(
            f'no side file "{name}".{suggestion(name, given)} Give it with -files or -archives. '
            f"Side files: {listing(given)}"
        )
    return _local_copy(given[name], settings.scratch)


@functools.cache
def _local_copy(file: SideFile, scratch: str) -> Path:
    from pyarrow import fs

    from tailrace.storage.files import locate

    file_system, path = locate(file.path)
    if file_system.get_file_info(path).type == fs.FileType.NotFound:
        raise SourceError(f"the side file {file.path} does not exist")
    if not isinstance(file_system, fs.LocalFileSystem):
        remote, path = path, os.path.join(_new_folder(scratch), os.path.basename(path))
        fs.copy_files(remote, path, source_filesystem=file_system, destination_filesystem=fs.LocalFileSystem())
    return Path(_unpack(path, _new_folder(scratch)) if file.archive else path)


def _unpack(archive: str, folder: str) -> str:
    import tarfile

    try:
        if archive.lower().endswith((".zip", ".jar")):
            shutil.unpack_archive(archive, folder, "zip")
        else:
            shutil.unpack_archive(archive, folder, "tar", filter="data")
    except (shutil.ReadError, tarfile.TarError) as error:
        raise SourceError(f"cannot unpack the side archive {archive}: {error}") from error
    return folder


def _new_folder(scratch: str) -> str:
    os.makedirs(scratch, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="tailrace-side-", dir=scratch)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
