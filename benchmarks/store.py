"""A folder served on loopback as a read-only S3 bucket, about as slowly as S3 serves a machine in its own region."""

import bisect
import threading
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

DELAY_SECONDS, BYTES_A_SECOND = 0.025, 90e6  # for each request
KEYS_A_PAGE = 1000
ENTRY = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>"


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Request)
        self.files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
        self.sizes = {key: path.stat().st_size for key, path in self.files.items()}
        self.keys = sorted(self.files)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        time.sleep(DELAY_SECONDS)
        url = urlsplit(self.path)
        key = unquote(url.path).lstrip("/").partition("/")[2]
        if not key:
            self.send_listing(dict(parse_qsl(url.query)))
        elif key in self.server.files:
            self.send_file(key)
        else:
            self.start(404, 0)

    do_HEAD = do_GET

    def send_listing(self, query):
        keys, prefix = self.server.keys, query.get("prefix", "")
        start = int(query.get("continuation-token") or bisect.bisect_left(keys, prefix))
        last = bisect.bisect_left(keys, prefix + "\U0010ffff")
        end = min(last, start + int(query.get("max-keys", KEYS_A_PAGE)))
        entries = {}
        for key in keys[start:end]:
            folder, slash, _ = key[len(prefix) :].partition("/")
            if slash and query.get("delimiter"):
                entries[f"<CommonPrefixes><Prefix>{escape(prefix + folder)}/</Prefix></CommonPrefixes>"] = None
            else:
                entries[ENTRY.format(escape(key), self.server.sizes[key])] = None
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{end}</NextContinuationToken>" * (end < last)
        body = f"<ListBucketResult><KeyCount>{len(entries)}</KeyCount>{''.join(entries)}{more}</ListBucketResult>"
        if self.start(200, len(body.encode())):
            self.wfile.write(body.encode())

    def send_file(self, key):
        size = self.server.sizes[key]
        first, _, last = self.headers.get("Range", "0-").removeprefix("bytes=").partition("-")
        start, end = (int(first), min(size, int(last or size) + 1)) if first else (max(0, size - int(last)), size)
        ranged = {"Content-Range": f"bytes {start}-{end - 1}/{size}"} if "Range" in self.headers else {}
        if self.start(206 if ranged else 200, end - start, ranged):
            with open(self.server.files[key], "rb") as file, suppress(ConnectionError):
                for at in range(start, end, 1 << 20):
                    time.sleep(self.connection.sendfile(file, at, min(1 << 20, end - at)) / BYTES_A_SECOND)

    def start(self, status, length, headers=()):
        """Send the headers, and say whether a body is to follow."""
        self.send_response(status)
        usual = {"Content-Length": length, "ETag": '"0"', "Last-Modified": formatdate(1577836800, usegmt=True)}
        for name, value in (usual | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        return self.command == "GET"

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """The variables that send an S3 client to the folder, whatever bucket it names."""
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
                "AWS_ALLOW_HTTP": "true",
                "AWS_REGION": "us-east-1",
                "AWS_ACCESS_KEY_ID": "dummy",
                "AWS_SECRET_ACCESS_KEY": "dummy",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.shutdown()
