"""A folder served on loopback as an S3 bucket, about as slowly as S3 serves a machine in its own region."""

import bisect
import io
import os
import re
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape, unescape

DELAY_SECONDS, BYTES_A_SECOND = 0.025, 90e6  # for each request
KEYS_A_PAGE = 1000
ENTRY = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>"


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder, uploads):
        super().__init__(("127.0.0.1", 0), Request)
        self.files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
        self.sizes = {key: path.stat().st_size for key, path in self.files.items()}
        self.keys, self.uploads, self.lock = sorted(self.files), uploads, threading.Lock()

    def put(self, key, path):
        with self.lock:
            self.files[key], self.sizes[key] = path, path.stat().st_size
            self.keys = sorted(self.files)

    def delete(self, keys):
        with self.lock:
            self.files = {key: path for key, path in self.files.items() if key not in keys}
            self.keys = sorted(self.files)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def arrive(self):
        time.sleep(DELAY_SECONDS)
        url = urlsplit(self.path)
        return key_in(url.path), dict(parse_qsl(url.query, keep_blank_values=True))

    def do_GET(self):
        key, query = self.arrive()
        if not key:
            self.send_listing(query)
        elif key in self.server.files:
            self.send_file(key)
        else:
            self.start(404, 0)

    do_HEAD = do_GET

    def do_PUT(self):
        key, query = self.arrive()
        name = f"{query['uploadId']}-{query['partNumber']:0>5}" if "uploadId" in query else os.urandom(8).hex()
        if source := self.headers.get("x-amz-copy-source"):
            original = self.server.files[key_in(source)]
            if span := self.headers.get("x-amz-copy-source-range"):
                first, last = map(int, span.removeprefix("bytes=").split("-"))
                with open(original, "rb") as whole, open(self.server.uploads / name, "wb") as part:
                    time.sleep(os.sendfile(part.fileno(), whole.fileno(), first, last + 1 - first) / BYTES_A_SECOND)
                return self.send_xml('<CopyPartResult><ETag>"0"</ETag></CopyPartResult>')
            time.sleep(original.stat().st_size / BYTES_A_SECOND)
            self.server.put(key, original)
            return self.send_xml("<CopyObjectResult></CopyObjectResult>")
        time.sleep((path := self.server.uploads / name).write_bytes(self.body()) / BYTES_A_SECOND)
        if "uploadId" not in query:
            self.server.put(key, path)
        return self.start(200, 0)

    def do_POST(self):
        (key, query), body = self.arrive(), self.body()
        if "delete" in query:
            self.server.delete({unescape(each) for each in re.findall("<Key>(.*?)</Key>", body.decode())})
        elif upload := query.get("uploadId"):
            with open(path := self.server.uploads / upload, "wb") as whole:
                for part in sorted(self.server.uploads.glob(f"{upload}-*")):
                    with open(part, "rb") as piece:
                        shutil.copyfileobj(piece, whole)
                    part.unlink()
            self.server.put(key, path)
        root = "CompleteMultipartUploadResult"  # clients look at no other answer's name
        self.send_xml(f'<{root}><UploadId>{os.urandom(8).hex()}</UploadId><ETag>"0"</ETag></{root}>')

    def do_DELETE(self):
        self.server.delete({self.arrive()[0]})
        self.start(204, 0)

    def body(self):
        length = self.headers.get("Content-Length")
        data = unchunked(self.rfile) if "Transfer-Encoding" in self.headers else self.rfile.read(int(length or 0))
        return unchunked(io.BytesIO(data)) if "aws-chunked" in self.headers.get("Content-Encoding", "") else data

    def send_xml(self, text):
        if self.start(200, len(text.encode())):
            self.wfile.write(text.encode())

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
        count = f"<KeyCount>{len(entries)}</KeyCount>"
        self.send_xml(f"<ListBucketResult>{count}{''.join(entries)}{more}</ListBucketResult>")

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
        return self.command != "HEAD"

    def log_message(self, *_):
        pass


def unchunked(stream):
    chunks = []
    while size := int(stream.readline().partition(b";")[0], 16):
        chunks.append(stream.read(size))
        stream.readline()
    while stream.readline().strip():  # trailers
        pass
    return b"".join(chunks)


def key_in(path):
    return unquote(path).lstrip("/").partition("/")[2]


@contextmanager
def serving(folder):
    """The variables that send an S3 client to the folder, whatever bucket it names. Writes are not kept."""
    with TemporaryDirectory(dir=folder.parent) as uploads, Server(folder, Path(uploads)) as server:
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
