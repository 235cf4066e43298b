from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

import tailrace as tr
from tailrace.engines.choice import using
from tailrace.engines.local.streams import Feed, GeneratedStream
from tailrace.plan.types import TEXT


def test_a_reader_sees_the_runs_settings_on_any_thread():
    def batches():
        yield pa.record_batch({"seen": [tr.current_settings().get("fs.s3a.endpoint", "nothing")]})

    with using(settings=tr.Settings({"fs.s3a.endpoint": "http://127.0.0.1:1"})):
        feed = Feed(GeneratedStream(tr.Fields({"seen": TEXT}), batches))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(pa.table, feed).result().column(0).to_pylist() == ["http://127.0.0.1:1"]
