"""Safetensors, Paddle's binary tensors, old pickles, and streams of every kind."""

import gzip
import io
import os
import pickle
import threading
import time
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import oarlock
from oarlock.foundation import dtypes
from oarlock.serialization import checkpoint

FIXTURES = Path(__file__).parent / "fixtures"
MATRIX = [[0, 1, 2], [3, 4, 5]]


def saved(obj, **options):
    oarlock.save(obj, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def load(data, **options):
    return oarlock.load(io.BytesIO(data), **options)


def samples(allowed):
    for dtype in sorted(allowed, key=str):
        for shape in [(), (0, 2), (3, 200)]:
            array = (np.arange(np.prod(shape)) % 100).reshape(shape).astype(dtype)
            tensor = oarlock.to_tensor(array)
            yield tensor.t() if shape else tensor


def assert_same(found, tensor):
    assert (found.dtype, found.stop_gradient) == (tensor.dtype, True)
    np.testing.assert_array_equal(found.numpy(), tensor.numpy(), strict=True)


def test_safetensors_agree_with_the_library():
    state = dict(zip(map(str, range(99)), samples(dtypes.ANY - {dtypes.COMPLEX128}), strict=False))
    ours = saved(state, safetensors=True)
    stored = dict(safetensors.deserialize(ours))
    assert {key: bytes(x["data"]) for key, x in stored.items()} == {
        key: x.numpy().tobytes() for key, x in state.items()
    }
    theirs = safetensors.numpy.save({key: x._data.copy() for key, x in state.items()})
    for loaded in (load(ours), load(theirs, safetensors=True)):
        assert loaded.keys() == state.keys()
        for key, tensor in state.items():
            assert_same(loaded[key], tensor)
    assert list(load(ours)) == list(state)


def test_the_uint16_of_safetensors_is_not_taken_for_bfloat16():
    loaded = load(safetensors.numpy.save({"x": np.array([7], "uint16")}))["x"]
    assert (type(loaded), loaded.tolist()) == (np.ndarray, [7])


@pytest.mark.parametrize("length", [0x0280, 0x0480, 0x6428])
def test_a_header_length_that_looks_like_a_pickle(length):
    header = b'{"x":{"dtype":"U8","shape":[],"data_offsets":[0,1]}}'.ljust(length)
    assert load(length.to_bytes(8, "little") + header + b"\x07")["x"].item() == 7


@pytest.mark.parametrize(
    ("obj", "error", "message"),
    [
        ([], TypeError, "got list"),
        ({"a": {"b": 1}}, ValueError, r"dict at obj\['a'\]"),
        ({1: oarlock.ones([1])}, ValueError, "keys"),
        ({"__metadata__": oarlock.ones([1])}, ValueError, "keys"),
        ({"a": oarlock.ones([1], "complex128")}, TypeError, "complex128"),
    ],
)
def test_what_safetensors_cannot_hold(obj, error, message):
    with pytest.raises(error, match=message):
        saved(obj, safetensors=True)


def test_asking_for_safetensors_refuses_a_pickle():
    with pytest.raises(ValueError, match="not safetensors"):
        load(saved({}), safetensors=True)


def test_binary_tensors_of_every_dtype():
    for tensor in samples(dtypes.ANY):
        assert_same(load(saved(tensor, use_binary_format=True)), tensor)


def test_a_file_of_several_binary_tensors_is_not_taken_for_its_first(tmp_path):
    (tmp_path / "m.pdiparams").write_bytes(saved(oarlock.ones([1]), use_binary_format=True) * 2)
    with pytest.raises(ValueError, match="several unnamed tensors"):
        oarlock.load(tmp_path / "m.pdiparams")


@pytest.mark.parametrize("writer", ["paddle-2.6.2", "paddle-3.3.1"])
def test_paddles_static_and_binary_files(writer):
    static = oarlock.load(FIXTURES / writer / "static.pdparams")
    assert (static["w"].tolist(), static["epoch"]) == (MATRIX, 1)
    variables = oarlock.load(FIXTURES / writer / "variables")
    assert (list(variables), variables["w"].tolist()) == (["half/w", "w"], MATRIX)
    half = oarlock.load(path := FIXTURES / writer / "variables/half/w")
    assert (half.dtype, half.astype("float32").tolist()) == (oarlock.bfloat16, MATRIX)
    assert saved(half, use_binary_format=True) == path.read_bytes()


def test_paddles_safetensors():
    state = oarlock.load(path := FIXTURES / "paddle-3.3.1/state.safetensors", safetensors=True)
    assert state["w"].tolist() == state["half"].astype("float32").tolist() == MATRIX
    assert (state["half"].dtype, state["count"].shape) == (oarlock.bfloat16, [])
    assert oarlock.load(path, return_numpy=True)["half"].dtype == np.uint16


@pytest.mark.parametrize("protocol", range(6))
def test_pickles_of_every_protocol(protocol):
    generator = np.random.default_rng(0)
    data = OrderedDict(
        long=generator.standard_normal(150_000 if protocol else 200),
        columns=np.asfortranarray(generator.standard_normal((20, 30)).astype(">f4")),
        texts=["é" * 2000, "字" * 2000, "\udc80", bytes(range(256)) * 8, {"k" * 2000: 1}],
        rest=[None, True, -(2**70), 1.5, 2j, np.int64(3), {1}, frozenset({(2,)}), ()],
    )
    loaded = load(pickle.dumps(data, protocol), return_numpy=True)
    np.testing.assert_equal(loaded, data)
    assert loaded["columns"].flags.c_contiguous and loaded["long"].flags.writeable


@pytest.mark.parametrize("string", [b"S'\\x00\\x00\\x80?'\n", b"U\x04\x00\x00\x80?"])
def test_python_2_wrote_bytes_as_strings(string):
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR"
        b"(I1\n(L1L\ntcnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\n"
    )
    assert load(b"(dS'w'\n" + array + string + b"tbs.")["w"].tolist() == [1.0]


def test_slices_that_are_also_used_elsewhere_stay_whole():
    first, second = np.arange(300.0), np.arange(300.0, 600.0)
    table = {"w": {"OriginShape": (2, 300), "slices": ["a", "b"]}}
    state = {"a": first, "b": second, "also": first, "UnpackBigParamInfor@@": table}
    loaded = load(pickle.dumps(state, 2), return_numpy=True)
    np.testing.assert_equal(loaded, {"also": first, "w": np.arange(600.0).reshape(2, 300)})


class Trickle(io.RawIOBase):
    """An unbuffered stream that moves a few bytes at a time and cannot seek."""

    def __init__(self):
        self.data = bytearray()

    readable = writable = lambda self: True

    def write(self, data):
        self.data += (taken := bytes(data[:7]))
        return len(taken)

    def readinto(self, buffer):
        count = min(3, len(buffer), len(self.data))
        buffer[:count], self.data[:count] = self.data[:count], b""
        return count


def test_a_slow_stream_holds_several_saves_of_any_format():
    stream, x = Trickle(), oarlock.arange(300)
    oarlock.save(None, stream, protocol=2)
    oarlock.save({"x": x}, stream, safetensors=True)
    oarlock.save(x, stream, use_binary_format=True)
    oarlock.save({"x": x}, stream)
    nothing, first, second, third = (oarlock.load(stream) for _ in range(4))
    assert first["x"].tolist() == second.tolist() == third["x"].tolist() == x.tolist()
    assert (nothing, stream.data) == (None, b"")


def test_a_compressed_stream(tmp_path):
    x = oarlock.zeros([700_000])
    with gzip.open(tmp_path / "x.gz", "wb") as file:
        oarlock.save(x, file)
    with gzip.open(tmp_path / "x.gz") as file:
        assert_same(oarlock.load(file), x)


def test_async_save_keeps_the_moments_values_and_their_order(tmp_path, monkeypatch):
    gate, deliver = threading.Event(), checkpoint.deliver

    def late(write, path):
        assert isinstance(path, io.BytesIO) or gate.wait(60)
        deliver(write, path)

    monkeypatch.setattr(checkpoint, "deliver", late)
    x = oarlock.zeros([1])
    for _ in range(3):
        oarlock.async_save({"x": x}, tmp_path / "x")
        x[0] += 1
    assert not os.listdir(tmp_path)
    gate.set()
    oarlock.clear_async_save_task_queue()
    assert oarlock.load(tmp_path / "x")["x"].tolist() == [2]


def test_save_and_load_come_after_an_earlier_async_save(tmp_path, monkeypatch):
    deliver = checkpoint.deliver

    def slow_in_the_background(write, path):
        time.sleep(0.1 * (threading.current_thread() is not threading.main_thread()))
        deliver(write, path)

    monkeypatch.setattr(checkpoint, "deliver", slow_in_the_background)
    oarlock.async_save({"step": 1}, tmp_path / "x")
    assert oarlock.load(tmp_path / "x") == {"step": 1}
    oarlock.async_save({"step": 2}, tmp_path / "x")
    oarlock.save({"step": 3}, tmp_path / "x")
    oarlock.clear_async_save_task_queue()
    assert oarlock.load(tmp_path / "x") == {"step": 3}


def test_a_failed_async_save_is_reported_and_raised(tmp_path, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", (reports := []).append)
    oarlock.async_save({}, tmp_path)
    with pytest.raises(IsADirectoryError):
        oarlock.clear_async_save_task_queue()
    assert len(reports) == 1
