"""PyArrow's file systems for `s3://` and `hdfs://`, set up from Hadoop's keys in a run's settings."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tailrace.errors import UsageError

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

REQUESTS_AT_ONCE = 64

# Each argument of S3FileSystem: its Hadoop key, then the variables that stand in for it.
_S3_OPTIONS = {
    "endpoint_override": ("fs.s3a.endpoint", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "region": ("fs.s3a.endpoint.region", "AWS_REGION", "AWS_DEFAULT_REGION"),
    "access_key": ("fs.s3a.access.key",),  # without keys, the AWS SDK looks in its usual places
    "secret_key": ("fs.s3a.secret.key",),
    "session_token": ("fs.s3a.session.token",),
}


class ArrowFileSystems:
    """Finds the file system of a URI. It can be pickled, and so sent to other processes."""

    def __init__(self, settings: Mapping[str, str] | None = None) -> None:
        keys = {key.removeprefix("spark.hadoop."): value for key, value in (settings or {}).items()}
        self._hadoop = {key: value for key, value in keys.items() if key.startswith(("fs.", "dfs."))}

    def __call__(self, uri: str) -> tuple[FileSystem, str]:
        protocol, _, rest = uri.partition("://")
        authority, _, path = rest.partition("/")
        try:
            if protocol in ("s3", "s3a"):
                return _s3(**self._s3_options()), rest.rstrip("/")
            if protocol in ("hdfs", "viewfs"):
                return _hdfs(protocol, authority, tuple(self._hadoop.items())), "/" + path.rstrip("/")
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot reach {uri}: {error}") from error
        raise UsageError(f"cannot reach {uri}: the local engine reads local paths, s3:// and hdfs://")

    def _s3_options(self) -> dict[str, str]:
        options = {
            option: value
            for option, (key, *variables) in _S3_OPTIONS.items()
            if (value := next(filter(None, [self._hadoop.get(key), *map(os.environ.get, variables)]), None))
        }
        if self._hadoop.get("fs.s3a.connection.ssl.enabled") == "false":
            options["scheme"] = "http"
        return options


@lru_cache(maxsize=8)
def _s3(**options: str) -> FileSystem:
    from tailrace.storage.s3 import Store

    return Store(**options)


@lru_cache(maxsize=8)
def _hdfs(protocol: str, authority: str, keys: tuple[tuple[str, str], ...]) -> FileSystem:
    from pyarrow.fs import HadoopFileSystem

    address = urlsplit(f"//{authority}")
    host = f"{protocol}://{address.hostname}" if address.hostname else "default"
    try:
        return HadoopFileSystem(host, address.port or 0, extra_conf=dict(keys))
    except OSError as error:
        raise OSError(f"{error}. The local engine needs Java and Hadoop's libhdfs for {protocol}://") from error
