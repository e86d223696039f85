"""Cutting a stream of bytes into messages, as soon as they arrive."""

import codecs
from collections.abc import Iterator
from itertools import chain

from stream_gnm.core.errors import UserError
from stream_gnm.formats.line_grammar import PointJoiner

_PREFIX = 4
_LONGEST_WAIT = 2**16  # bytes of a point over several lines: InfluxDB's limit for a string


def split_stream(chunks: Iterator[bytes], limit: int) -> Iterator[list[bytes]]:
    """The messages that each chunk completes. A line is cut soon after it passes `limit` bytes.

    Messages are lines unless the stream starts with a zero byte, as no text does. Then each follows
    its length in four big-endian bytes. A point of line protocol is one message, however many lines
    its strings span.
    """
    first = next(chunks, b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UserError("the input is UTF-16; save it as UTF-8")
    if first.startswith(b"\x1f\x8b"):
        raise UserError("the input is compressed; pass it through zcat")
    chunks = chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
    if first.startswith(b"\0"):
        return _split_by_length(chunks)
    return _join_points(_split_lines(chunks, limit), min(limit, _LONGEST_WAIT))


def _join_points(batches: Iterator[list[bytes]], limit: int) -> Iterator[list[bytes]]:
    joiner = PointJoiner(limit)
    yield from map(joiner.join, batches)
    yield joiner.flush()


def _split_lines(chunks: Iterator[bytes], limit: int) -> Iterator[list[bytes]]:
    unfinished = bytearray()
    for chunk in chunks:
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = bytes(unfinished) + lines[0]
            unfinished.clear()
            yield lines
        if len(unfinished) <= limit:
            unfinished += rest
    if unfinished:
        yield [bytes(unfinished)]


def _split_by_length(chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        messages, start = [], 0
        while start < len(buffer) and buffer[start] == 0:
            end = start + _PREFIX + int.from_bytes(buffer[start : start + _PREFIX])
            if end > len(buffer):
                break
            messages.append(bytes(buffer[start + _PREFIX : end]))
            start = end
        del buffer[:start]
        yield messages
        if buffer and buffer[0]:  # a length of 16 MiB or more: the framing is lost
            break
    if buffer:
        raise UserError(
            "the input is cut short, or is not binary messages that each follow their length in "
            "four big-endian bytes, as kcat -f '%R%s' writes them"
        )
