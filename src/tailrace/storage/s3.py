"""PyArrow's S3 file system, with a copy that takes a file of any size and leaves it whole or absent."""

import threading
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyarrow.fs import S3FileSystem

from tailrace.storage.remote import REQUESTS_AT_ONCE

PART_BYTES = 32 << 20

_SILENT_SECONDS = 200  # as in Hadoop; PyArrow would give up after three
_PARTS_AT_ONCE = 16
_connecting = threading.Lock()


class Store(S3FileSystem):  # type: ignore[misc]
    def __init__(self, **options: str) -> None:
        pa.set_io_thread_count(max(pa.io_thread_count(), REQUESTS_AT_ONCE))  # which limits uploads and connections
        # With a delayed opening, a small file takes one request instead of three.
        super().__init__(request_timeout=_SILENT_SECONDS, allow_delayed_open=True, **options)
        self._options = options

    def copy(self, source: str, destination: str, size: int) -> None:
        """The store does the work. PyArrow can ask only for one slow copy of the whole, of 5 GiB at most."""
        if size <= 2 * PART_BYTES:
            self.copy_file(source, destination)
            return
        from boto3.s3.transfer import TransferConfig
        from botocore.exceptions import BotoCoreError, ClientError

        bucket, key = source.split("/", 1)
        in_parts = TransferConfig(PART_BYTES, _PARTS_AT_ONCE, PART_BYTES, preferred_transfer_client="classic")
        try:
            with _connecting:
                client = self._client
            client.copy({"Bucket": bucket, "Key": key}, *destination.split("/", 1), Config=in_parts)
        except (BotoCoreError, ClientError) as error:
            raise OSError(str(error)) from error

    @cached_property
    def _client(self) -> Any:
        """It must reach the store just as PyArrow does, whatever else boto3 would read from the machine."""
        import ssl

        import boto3
        from botocore.config import Config

        options, authorities = self._options, ssl.get_default_verify_paths()
        scheme, endpoint = options.get("scheme", "https"), options.get("endpoint_override")
        session = boto3.Session(options.get("access_key"), options.get("secret_key"), options.get("session_token"))
        return session.client(
            "s3",
            self.region or None,
            use_ssl=scheme == "https",
            verify=authorities.cafile or authorities.capath,
            endpoint_url=f"{scheme}://{endpoint}" if endpoint and "://" not in endpoint else endpoint,
            config=Config(
                read_timeout=_SILENT_SECONDS,
                max_pool_connections=REQUESTS_AT_ONCE,
                retries={"mode": "standard", "total_max_attempts": 3},
                proxies={},
                ignore_configured_endpoint_urls=True,
                request_checksum_calculation="when_required",
            ),
        )
