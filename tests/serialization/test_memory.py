"""Loading takes memory for what a file holds, once, whatever the file declares."""

import io
import json
import pickle
import sys
import tracemalloc

import numpy as np
import pytest

import oarlock
from tests.serialization.test_bad_files import Call

HUGE = (2**40).to_bytes(8, "little")
LARGE = (2**31 - 1).to_bytes(4, "little")


def safetensors(data=b"", **entries):
    fields = ("dtype", "shape", "data_offsets")
    header = {key: dict(zip(fields, entry, strict=True)) for key, entry in entries.items()}
    return len(text := json.dumps(header).encode()).to_bytes(8, "little") + text + data


def array(shape, data=b"", dtype="f4"):
    reduced = (*np.empty(0).__reduce__()[:2], (1, shape, np.dtype(dtype), False, data))
    return type("Array", (), {"__reduce__": lambda self: reduced})()


def sliced(slices, shape):
    table = {"w": {"OriginShape": shape, "slices": list(slices)}}
    return pickle.dumps({**slices, "UnpackBigParamInfor@@": table})


SHARED_LIST, SHARED_BYTES = list(range(5000)), bytes(2**16)

OVER_DECLARING = {
    "bytes": b"\x80\x04\x8e" + HUGE + b"abc.",
    "short bytes": b"\x80\x04B" + LARGE + b"abc.",
    "text": b"\x80\x04\x8d" + HUGE + b"abc.",
    "bytearray": b"\x80\x05\x96" + HUGE + b"abc.",
    "integer": b"\x80\x04\x8b" + LARGE + b"abc.",
    "frame": b"\x80\x04\x95" + HUGE + b"abc.",
    "memo index": b"\x80\x04Nr" + LARGE + b"h\x00.",
    "shape": pickle.dumps(array((2**20, 2**20))),
    "empty shape": pickle.dumps(array((2**62, 2**62, 0))),
    "item size": pickle.dumps(array((8,), dtype="S999999999")),
    "one buffer for many arrays": pickle.dumps([array((2**14,), SHARED_BYTES) for _ in range(999)]),
    "one array for many slices": sliced(dict.fromkeys(range(999), np.ones(2**14)), (-1,)),
    "one list for many tuples": pickle.dumps([Call(tuple, SHARED_LIST) for _ in range(5000)]),
    "a key of 2**60 parts": b"\x80\x04})" + b"q\x00h\x00\x86" * 60 + b"Ns.",
    "a deep key": b"\x80\x04})" + b"\x85" * 5_000 + b"Ns.",
    "a deep value": b"\x80\x04)" + b"\x85" * 5_000 + b".",
    "safetensors header": (90_000_000).to_bytes(8, "little") + b"{}",
    "safetensors data": safetensors(x=("U8", [2**40], [0, 2**40])),
    "safetensors shape": safetensors(b"1", x=("U8", [2**40], [0, 1])),
    "safetensors overlap": safetensors(b"1", x=("U8", [1], [0, 1]), y=("U8", [1], [0, 1])),
    "binary shape": bytes(16) + b"\x09\0\0\0\x08\x05\x10\x80\x80\x80\x80\x80\x20",
    "binary offsets": bytes(4) + b"\x01" + bytes(7) + HUGE,
}


@pytest.mark.parametrize("knows_length", [True, False])
@pytest.mark.parametrize("name", OVER_DECLARING)
def test_what_a_file_only_declares_is_never_allocated(name, knows_length):
    file = io.BytesIO(OVER_DECLARING[name])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"damaged|declares|nest over"):
            oarlock.load(file if knows_length else io.BufferedReader(file))
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_peak_stays_near_the_files_size(tmp_path, python):
    values = np.random.default_rng(0).random(2**23, "float32")
    one, parts = oarlock.to_tensor(values), dict(enumerate(np.split(values, 512)))
    oarlock.save({"w": one}, tmp_path / "one tensor")
    oarlock.save({"epoch": 1, "model": parts}, tmp_path / "many tensors")
    oarlock.save({"w": one}, tmp_path / "protocol 2", protocol=2)
    oarlock.save({"w": one}, tmp_path / "safetensors", safetensors=True)
    (tmp_path / "slices").write_bytes(sliced({"a": values[:-9], "b": values[-9:]}, (2, 2**22)))
    program = """if True:
        import os, re, oarlock
        def measured(field):
            status = open("/proc/self/status").read()
            return int(re.search(field + r":\\s*(\\d+)", status)[1]) * 1024
        for name in os.listdir():
            if os.fork() == 0:
                before = measured("VmRSS")
                oarlock.load(name)
                print((measured("VmHWM") - before) / os.path.getsize(name), name, flush=True)
                os._exit(0)
            os.wait()
    """
    lines = python("-c", program).stdout.splitlines()
    assert len(lines) == 5 and all(0.9 < float(line.split()[0]) < 1.3 for line in lines), lines
