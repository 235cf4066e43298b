"""Java reads what we write and we read what it writes, through the Avro and Hadoop jars inside PySpark."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import tailrace as tr
from tailrace.engines.session import Context
from tailrace.plan.declared import as_fields
from tests.binary.helpers import array, enum, logical, record, rows_of, write

pytestmark = pytest.mark.spark

AVRO_CODECS = ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"]
# Hadoop's zstandard needs a native library that PySpark lacks.
HADOOP_CODECS = {
    "deflate": "DefaultCodec",
    "gzip": "GzipCodec",
    "bzip2": "BZip2Codec",
    "snappy": "SnappyCodec",
    "lz4": "Lz4Codec",
}
COMPRESSIONS = [("none", "deflate"), *((mode, codec) for mode in ("record", "block") for codec in HADOOP_CODECS)]
# The long key spans several of Hadoop's compressed chunks.
PAIRS = [("a", 1), ("é", -2), ("x" * 300_000, 3), ("", 2**63 - 1)]

SCHEMA = record(
    "org.sea.Dive",
    id="long",
    site=["null", "string"],
    kind=enum("Kind", "REEF", "WRECK"),
    fish=array(record("Fish", name="string", sizes={"type": "map", "values": "double"})),
    day=logical("int", "date"),
    at=logical("long", "timestamp-millis"),
    price=logical("bytes", "decimal", precision=6, scale=2),
)
DIVE = {"id": -(2**63), "site": "é", "kind": "WRECK", "fish": [{"name": "cod", "sizes": {"cm": 1.5}}]}
OURS = DIVE | {"day": date(2020, 9, 13), "at": datetime.fromtimestamp(1600000000, UTC), "price": Decimal("-12.34")}
JAVAS = DIVE | {"day": 18518, "at": 1600000000000, "price": "\xfb\x2e"}


@pytest.fixture(scope="module")
def java():
    from pyspark.sql import SparkSession

    tr.SparkEngine().open(Context("tests")).close()
    return SparkSession.builder.getOrCreate()._jvm


def java_reads_avro(java, path):
    avro = java.org.apache.avro
    reader = avro.file.DataFileReader(java.java.io.File(str(path)), avro.generic.GenericDatumReader())
    records = [json.loads(reader.next().toString()) for _ in iter(reader.hasNext, False)]
    reader.close()
    return reader.getSchema().getFullName(), records


@pytest.mark.parametrize("codec", AVRO_CODECS)
def test_java_reads_our_avro(java, tmp_path, codec):
    scheme = tr.Avro(SCHEMA, codec)
    path = write(tmp_path / "ours.avro", scheme, scheme.fields, [OURS] * 3, batch_rows=2)
    assert java_reads_avro(java, path) == ("org.sea.Dive", [JAVAS] * 3)


def test_java_reads_a_derived_schema(java, tmp_path):
    rows = [{"id": 1, "page_views": {"by": [{"n": 2}]}}, {"id": None, "page_views": None}]
    tr.Flow("write", tr.table(rows).write(tmp_path / "ours.avro")).run()
    assert java_reads_avro(java, tmp_path / "ours.avro") == ("Row", rows)


@pytest.mark.parametrize("codec", AVRO_CODECS)
def test_we_read_javas_avro(java, tmp_path, codec):
    avro = java.org.apache.avro
    schema = avro.Schema.Parser().parse(json.dumps(SCHEMA))
    decoder = avro.io.DecoderFactory.get().jsonDecoder(schema, json.dumps(JAVAS | {"site": {"string": "é"}}))
    dive = avro.generic.GenericDatumReader(schema).read(None, decoder)
    writer = avro.file.DataFileWriter(avro.generic.GenericDatumWriter(schema))
    writer.setCodec(avro.file.CodecFactory.fromString(codec)).create(
        schema, java.java.io.File(str(tmp_path / "j.avro"))
    )
    for _ in range(3):
        writer.append(dive)
        writer.sync()
    writer.close()
    assert rows_of(tmp_path / "j.avro") == [OURS] * 3


class Hadoop:
    def __init__(self, java):
        self.hadoop = java.org.apache.hadoop
        self.io, self.configuration = self.hadoop.io, self.hadoop.conf.Configuration()
        self.files = self.hadoop.fs.FileSystem.getLocal(self.configuration).getRaw()

    def write(self, path, pairs, compression="none", codec="deflate"):
        coder = getattr(self.io.compress, HADOOP_CODECS[codec])()
        coder.setConf(self.configuration)
        classes = [writable.getClass() for writable in pairs[0]]
        mode = self.io.SequenceFile.CompressionType.valueOf(compression.upper())
        stream = self.files.create(self.hadoop.fs.Path(str(path)))
        writer = self.io.SequenceFile.createWriter(self.configuration, stream, *classes, mode, coder)
        for place, pair in enumerate(pairs):
            writer.append(*pair)
            if place % 2:
                writer.sync()
        writer.close()
        stream.close()
        return path

    def read(self, path, key, value):
        reader = self.io.SequenceFile.Reader(self.files, self.hadoop.fs.Path(str(path)), self.configuration)
        pairs = [(key.toString(), value.toString()) for _ in iter(lambda: reader.next(key, value), False)]
        reader.close()
        return pairs


@pytest.mark.parametrize(("compression", "codec"), COMPRESSIONS)
def test_hadoop_reads_our_sequence_files(java, tmp_path, compression, codec):
    hadoop, rows = Hadoop(java), [{"key": key, "value": value} for key, value in PAIRS]
    scheme = tr.SequenceFile(compression=compression, codec=codec)
    path = write(tmp_path / "ours.seq", scheme, as_fields({"key": str, "value": int}), rows, batch_rows=3)
    assert hadoop.read(path, hadoop.io.Text(), hadoop.io.LongWritable()) == [(key, str(n)) for key, n in PAIRS]


@pytest.mark.parametrize(("compression", "codec"), COMPRESSIONS)
def test_we_read_hadoops_sequence_files(java, tmp_path, compression, codec):
    hadoop = Hadoop(java)
    pairs = [(hadoop.io.Text(key), hadoop.io.LongWritable(value)) for key, value in PAIRS]
    path = hadoop.write(tmp_path / "theirs.seq", pairs, compression, codec)
    assert [tuple(row.values()) for row in rows_of(path)] == PAIRS


@pytest.mark.parametrize(
    ("name", "value", "written"),
    [
        ("BooleanWritable", True, "true"),
        ("IntWritable", -(2**31), str(-(2**31))),
        ("FloatWritable", 0.5, "0.5"),
        ("DoubleWritable", -2.5, "-2.5"),
        ("BytesWritable", b"\0\xff", "00 ff"),
        ("VIntWritable", -300, None),
        ("VLongWritable", -(2**63), None),
    ],
)
def test_each_writable_beside_a_null_key(java, tmp_path, name, value, written):
    hadoop = Hadoop(java)
    null, writable = hadoop.io.NullWritable.get(), getattr(hadoop.io, name)
    theirs = hadoop.write(tmp_path / "theirs.seq", [(null, writable(value))], "block", "snappy")
    assert rows_of(theirs) == [{"value": value}]
    if written:
        tr.Flow("copy", tr.read(theirs).write(tmp_path / "ours.seq", tr.SequenceFile(codec="lz4"))).run()
        assert hadoop.read(tmp_path / "ours.seq", null, writable()) == [("(null)", written)]
