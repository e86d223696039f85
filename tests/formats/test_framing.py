from itertools import chain, pairwise, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st
from influxdb_client import Point

from stream_gnm.core.errors import UserError
from stream_gnm.formats.framing import split_stream
from tests.formats.decoding import seeded
from tests.formats.producers import as_stream


def split(chunks, limit=1000):
    return list(chain.from_iterable(split_stream(iter(chunks), limit)))


@seeded
@given(st.lists(st.binary(max_size=20)), st.sets(st.integers(1, 100)))
def test_messages_do_not_depend_on_how_the_bytes_arrive(messages, cuts):
    lines = [b"x" + message.replace(b"\n", b"") for message in messages]
    for producer, sent in [("avro", messages), ("json", lines)]:
        stream = as_stream(producer, sent)
        chunks = [stream[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
        assert split(filter(None, chunks)) == sent


@seeded
@given(st.lists(st.text('\n\r"\\ ,=#a1'), max_size=4), st.sets(st.integers(1, 100)))
def test_a_point_over_several_lines_is_one_message_at_its_first_line(notes, cuts):
    points = [Point("m").field("a", note).field("b", note + "\n").time(1) for note in notes]
    sent = [point.to_line_protocol().encode() for point in points]
    stream = as_stream("influx", sent)
    chunks = [stream[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    padded = [line for point in sent for line in [point, *[b""] * point.count(b"\n")]]
    assert split(filter(None, chunks)) == padded


def test_a_string_that_never_closes_holds_lines_back_only_up_to_the_limit():
    lines = [b'm s="cut', *[b"m v=1"] * 300]
    batches = list(split_stream((line + b"\n" for line in lines), 1000))
    assert list(chain.from_iterable(batches)) == lines
    assert all(batches[1000 // 6 + 1 : len(lines)])
    assert split([b'm s="cut\nm v=1']) == lines[:2]


def test_json_is_never_held_back():
    assert next(split_stream(iter([b'{"key": "YQ=="}\n{"a": "b="}\n']), 1000))[1] == b'{"a": "b="}'


def test_a_byte_order_mark_and_a_missing_last_newline():
    assert split([b"\xef\xbb\xbfa\nb"]) == [b"a", b"b"]


def test_an_endless_line_is_not_kept():
    long, after = split(chain(repeat(b"x" * 600, 10_000), [b"\nnext\n"]))
    assert (1000 < len(long) < 2000, after) == (True, b"next")


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        ("{}".encode("utf-16"), "UTF-16"),
        (b"\x1f\x8b\x08", "zcat"),
        (b"\0\0\0\5abc", "cut short"),
        (b"\0\0\0\0\1\2abcdef", "length"),
    ],
)
def test_streams_that_cannot_be_cut_say_why(stream, cause):
    with pytest.raises(UserError, match=cause):
        split([stream])
