"""Reads and writes whole files, a few blocks at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from tailrace.errors import PlanError, SourceError
from tailrace.kernels.records import MAX_EMPTY, SYNC_SIZE, ZIGZAG
from tailrace.schemes.avro.container import Header, read_blocks, read_header
from tailrace.schemes.avro.decoding import Mismatch, Resolver, layout_of
from tailrace.schemes.avro.encoding import record_layout
from tailrace.schemes.avro.schema import Schema, as_record, parse
from tailrace.schemes.binary.arrays import Buffer
from tailrace.schemes.binary.codecs import AVRO_CODECS
from tailrace.schemes.binary.framing import batch_bytes, spelt
from tailrace.schemes.binary.layout import Decoder, encode
from tailrace.schemes.binary.writing import blocks_of, rows_of, write_encoded
from tailrace.schemes.scheme import Split, make_batch


def read_split(split: Split, reader: Schema, columns: Sequence[str], declared: bool) -> Iterator[pa.RecordBatch]:
    try:
        with split.file.open(range(1), split.expected) as stream:
            yield from _batches(stream, split, as_record(reader), columns, Resolver(declared))
    except (Mismatch, PlanError) as error:
        whose = "the declared schema" if declared else "the first file's schema"
        advice = "" if declared else ". Declare one that suits every file: tr.Avro(schema)"
        raise SourceError(f"cannot read {split.file.name} with {whose}: {error}{advice}") from None


def _batches(
    stream: pa.NativeFile, split: Split, reader: Schema, columns: Sequence[str], resolver: Resolver
) -> Iterator[pa.RecordBatch]:
    header = read_header(stream, split.file)
    writer = as_record(parse(header.schema))
    matches, by_name = resolver.match(writer, reader, ""), {field.name: field for field in reader.fields}
    wanted = [(by_name[name], matches[name]) for name in columns]
    layout = tuple(layout_of(field.schema) for field in writer.fields)
    decoder = Decoder(layout, tuple(layout[place] for place in {place for _, place in wanted if place is not None}))
    for rows, blocks in _gathered(stream, header, split, batch_bytes(writer.weight)):
        ends = np.cumsum([len(block) for block in blocks])
        decoder.decode(b"".join(blocks), [0, *ends[:-1]], ends, rows)
        if count := sum(rows):
            yield make_batch(resolver.columns(writer, wanted, layout, count, ""), columns, count)


def _gathered(
    stream: pa.NativeFile, header: Header, split: Split, enough: int
) -> Iterator[tuple[list[int], list[Buffer]]]:
    counts, blocks, size = [], [], 0
    for rows, stored in read_blocks(stream, header, split):
        counts.append(rows)
        blocks.append(AVRO_CODECS[header.codec].decompress(stored))
        size += max(len(blocks[-1]), min(rows, MAX_EMPTY), SYNC_SIZE)
        if size >= enough:
            yield counts, blocks
            counts, blocks, size = [], [], 0
    if blocks:
        yield counts, blocks


def write_file(stream: pa.NativeFile, schema: str, codec: str, sync: bytes, batches: Iterable[pa.RecordBatch]) -> None:
    header, record = Header(schema, codec, sync), as_record(parse(schema))

    def blocks(batch: pa.RecordBatch) -> Iterator[Buffer]:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        data, ends = encode(record_layout(columns, len(batch), record), len(batch))
        for first, last in blocks_of(ends):
            stored = AVRO_CODECS[codec].compress(rows_of(data, ends, first, last))
            yield from (spelt(ZIGZAG, last - first), spelt(ZIGZAG, len(stored)), stored, header.sync)

    stream.write(header.to_bytes())
    write_encoded(stream, batches, blocks, batch_bytes(record.weight))
