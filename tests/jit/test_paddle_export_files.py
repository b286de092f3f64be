"""Damaged and foreign files in place of Paddle's exports."""

import contextlib
import json
import os
import random
import struct
import sys
import zipfile
from pathlib import Path

import pytest

import oarlock as paddle
from oarlock.jit.paddle_exports.files import read_export

ARCHIVE = zipfile.Path(Path(__file__).parent / "fixtures/paddle-3.3.1-exports.zip")
PROGRAM, WEIGHTS = ((ARCHIVE / f"branching.{end}").read_bytes() for end in ("json", "pdiparams"))


def stored(folder, program=PROGRAM, weights=WEIGHTS):
    (folder / "m.json").write_bytes(program)
    (folder / "m.pdiparams").write_bytes(weights)
    return folder / "m"


def test_what_a_file_holds(tmp_path):
    program, arrays = read_export(f"{stored(tmp_path)}.json")
    assert [(x.name, str(x.type)) for x in program.inputs] == [("x", "float32[-1, 4]")]
    assert [x.name for x in program.outputs] == ["fetch_name_0"]
    assert [array.shape for array in arrays.values()] == [(4,), (4, 4)]
    assert (program.op_counts()["if"], program.op_counts()["while"]) == (3, 1)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"program": PROGRAM[:-40]}, "cut short"),
        ({"program": b""}, "not JSON"),
        ({"program": b'{"name": "a package"}'}, "not a program that Paddle exported"),
        ({"program": b"[" * 10**5}, "levels of nesting"),
        ({"program": PROGRAM.replace(b'"version":4', b'"version":5')}, "format version 5"),
        ({"program": PROGRAM.replace(b'"I":[{"%":3}', b'"I":[{"%":999}')}, "defined before"),
        ({"weights": WEIGHTS[:-1]}, "cut short"),
        ({"weights": b""}, "cut short"),
        ({"weights": WEIGHTS * 2}, "left over"),
        ({"weights": b"\x80\x04" + WEIGHTS}, "not a .pdiparams file"),
        ({"weights": (ARCHIVE / "encoder.pdiparams").read_bytes()}, "another program"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_explained(tmp_path, files, message):
    with pytest.raises(ValueError, match=rf"jit.load: cannot load '.*m.json': .*{message}"):
        paddle.jit.load(stored(tmp_path, **files))


def test_weights_that_are_missing_or_a_pipe(tmp_path):
    prefix = stored(tmp_path)
    os.unlink(f"{prefix}.pdiparams")
    with pytest.raises(ValueError, match="are missing"):
        paddle.jit.load(prefix)
    os.mkfifo(f"{prefix}.pdiparams")
    with pytest.raises(ValueError, match="not a regular file"):
        paddle.jit.load(prefix)


@pytest.mark.skipif(sys.platform != "linux", reason="reads its size from /proc")
def test_files_that_both_declare_too_much_fail_under_a_memory_cap(tmp_path, python):
    description = b"\x08\x05\x10\x80\x80\x80\x80\x08"  # float32[2 ** 31]
    weights = struct.pack("<IQIi", 0, 0, 0, len(description)) + description + bytes(64)
    prefix = stored(tmp_path, PROGRAM.replace(b"},[4],", b"},[2147483648],"), weights)
    script = f"""if True:
        import oarlock, resource
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**26,) * 2)
        oarlock.jit.load({str(prefix)!r})
    """
    assert "the weights are cut short" in python("-c", script, check=False).stderr


def places(node):
    """Each container in a JSON value, with each of its keys."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_fuzzed_programs_load_or_raise_cleanly(tmp_path):
    chance, document = random.Random(0), json.loads(PROGRAM)
    everywhere, refused = list(places(document)), 0
    junk = [
        None,
        True,
        -1,
        0,
        3,
        2**70,
        0.5,
        "",
        "p",
        "1.if",
        "2.yield",
        "1.fetch",
        "1.add_",
        [],
        {},
    ]
    for _ in range(300):
        (holder, key), (other, other_key) = chance.sample(everywhere, 2)
        original = holder[key]
        holder[key] = chance.choice([*junk, json.loads(json.dumps(other[other_key]))])
        prefix = stored(tmp_path, json.dumps(document).encode())
        holder[key] = original
        try:
            paddle.jit.load(prefix)
        except (ValueError, NotImplementedError) as error:
            assert str(error).startswith("jit.load: cannot load")
            refused += 1
    assert refused > 60


def test_fuzzed_weights_load_whole_or_raise_cleanly(tmp_path):
    chance = random.Random(0)
    for _ in range(100):
        data, start = bytearray(WEIGHTS), chance.randrange(70)
        data[start : start + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        with contextlib.suppress(ValueError):
            loaded = paddle.jit.load(stored(tmp_path, weights=data))
            assert [x.shape for x in loaded.parameters()] == [[4], [4, 4]]
