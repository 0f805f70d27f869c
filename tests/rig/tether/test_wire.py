import io
import json
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from lenscap.rig.frame import Frame, Metadata, Shot
from lenscap.rig.tether.wire import Kind, LinkLost, Message, decode, encode, pack, unpack


def read(data):
    stream = io.BytesIO(data)

    def exactly(count):
        if len(part := stream.read(count)) < count:
            raise LinkLost("the connection closed")
        return part

    return decode(exactly)


def sent(message):
    return b"".join(encode(message))


def by_hand(pixels, **header):
    text = json.dumps({"kind": "frame", "body": {}} | header).encode()
    return struct.pack(">II", len(text), len(pixels)) + text + pixels


@given(arrays(st.sampled_from(["u1", "<u2", ">u2"]), array_shapes(min_dims=2, max_dims=3)))
def test_arrays_arrive_exactly(array):
    np.testing.assert_array_equal(read(sent(Message(Kind.FRAME, {}, array.T))).array, array.T)


def test_every_field_travels_even_as_a_numpy_scalar():
    shot = Shot(np.float32(0.5), gain=np.float64(2), light=np.bool_(True), settle_s=0.1 + 0.2)
    assert vars(unpack(Shot, read(sent(pack(shot))))) == vars(shot)
    frame = Frame(np.ones((1, 1), np.uint16), Metadata(0.299998, 2.977, 2**62 + 1, 0.0466), np.int64(2**61 + 1))
    assert vars(unpack(Frame, read(sent(pack(frame))))) == vars(frame)


def test_a_noisy_frame_takes_under_half_its_size():
    raw = np.random.default_rng(0).normal(120, 4, (248, 328)).astype(np.uint16)
    assert len(sent(Message(Kind.FRAME, {}, raw))) < raw.nbytes / 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (struct.pack(">II", 2**31, 0), "size limit"),
        (struct.pack(">II", 2, 2**31), "size limit"),
        (by_hand(zlib.compress(bytes(8)), dtype="uint16", shape=[10**6, 10**6]), "size limit"),
        (by_hand(zlib.compress(bytes(10**7)), dtype="uint16", shape=[2, 2]), "garbled"),
        (by_hand(zlib.compress(bytes(6)), dtype="uint16", shape=[2, 2]), "garbled"),
        (by_hand(zlib.compress(bytes(8))[:-4], dtype="uint16", shape=[2, 2]), "garbled"),
        (by_hand(zlib.compress(bytes(8)), dtype="object", shape=[1]), "garbled"),
        (by_hand(zlib.compress(bytes(8)), dtype="uint16", shape=[-2, -2]), "garbled"),
        (by_hand(b"", kind="unknown"), "garbled"),
    ],
    ids=range(9),
)
def test_bad_messages_are_refused(data, cause):
    with pytest.raises(LinkLost, match=cause):
        read(data)


def test_no_damaged_byte_gives_other_pixels():
    raw = np.random.default_rng(0).integers(1024, size=(16, 16), dtype=np.uint16)
    data = sent(pack(Frame(raw, Metadata(0.5, 1, 1, 0.04))))
    for place in range(len(data)):
        with suppress(LinkLost):
            message = read(data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1 :])
            assert message.array is None or np.array_equal(message.array, raw)
