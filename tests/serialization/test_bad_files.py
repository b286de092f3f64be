"""Loading runs nothing, and explains a file that it cannot read."""

import codecs
import io
import os
import pickle
import sys

import numpy as np
import pytest

import oarlock

GOOD = pickle.dumps({"w": ("name", np.arange(6.0).reshape(2, 3)), "n": np.int64(1)}, 4)


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


def load(data):
    return oarlock.load(io.BytesIO(data))


def test_a_named_function_is_not_called(tmp_path):
    with pytest.raises(ValueError, match=r"mkdir', and loading never runs code"):
        load(pickle.dumps(Call(os.mkdir, str(tmp_path / "made"))))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "obj",
    [
        Call(eval, "1"),
        Call(np.load, "x"),
        Call(np.ndarray, (1,), "O", b"\x01" * 8),
        Call(codecs.encode, "x", "rot13"),
        Call(bytes, 2**40),
        np.array([None]),
        np.zeros(1, [("field", "O")]),
        np.ndarray,
    ],
)
def test_only_plain_data_is_built(obj):
    with pytest.raises(ValueError, match="load: cannot read"):
        load(pickle.dumps([obj]))


def test_every_truncation_is_an_error():
    for length in range(len(GOOD)):
        with pytest.raises(ValueError, match=r"is empty|not a pickle|truncated"):
            load(GOOD[:length])


def test_an_array_must_hold_the_data_that_it_declares():
    with pytest.raises(ValueError, match="damaged"):
        load(GOOD.replace(b"K\x02K\x03\x86", b"K\x09K\x03\x86"))


def test_errors_name_the_file(tmp_path):
    (tmp_path / "archive").write_bytes(b"PK\x03\x04")
    with pytest.raises(ValueError, match="archive' as a checkpoint: it is not a pickle"):
        oarlock.load(tmp_path / "archive")
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(ValueError, match=f"existing file, got .*{path.name}"):
            oarlock.load(path)


def test_shared_containers_are_walked_once():
    tree = [np.zeros(1)]
    for _ in range(60):
        tree = [tree, tree]
    loaded = load(pickle.dumps(tree))
    assert loaded[0] is loaded[1]


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("numpy", "ndarray.tofile"),
        ("numpy.core.multiarray", "frombuffer"),
        ("numpy.core.multiarray.x", "_reconstruct"),
        ("builtins", "getattr"),
        ("collections", "defaultdict"),
        ("antigravity", "fly"),
    ],
)
def test_a_name_near_an_allowed_one_is_neither_imported_nor_looked_up(module, name):
    with pytest.raises(ValueError, match="loading never runs code"):
        load(f"\x80\x04c{module}\n{name}\n.".encode("latin1"))
    assert "antigravity" not in sys.modules


def test_eval_is_only_ever_paddles_idiom():
    with pytest.raises(ValueError, match=r"'builtins\.eval', and loading never runs code"):
        load(pickle.dumps(Call(eval, "data + 1", {"data": np.ones(1)})))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04....", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"<!DOCTYPE html>", "web page"),
        (b"hello\n", "not a pickle"),
        (bytes(100), "damaged"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch"),
    ],
)
def test_a_foreign_file_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        load(data)


@pytest.mark.parametrize("option", ["safetensors", "use_binary_format"])
def test_every_truncation_of_the_other_formats_is_an_error(option):
    x = oarlock.ones([2, 3])
    oarlock.save({"x": x} if option == "safetensors" else x, file := io.BytesIO(), **{option: True})
    for length in range(file.tell()):
        with pytest.raises(ValueError, match="load: cannot read"):
            load(file.getvalue()[:length])


def test_any_byte_is_a_clean_bool():
    data = pickle.dumps(np.array([0, 2, 255], "u1").view(bool))
    assert load(data).numpy().view("u1").tolist() == [0, 1, 1]


def test_a_prefix_gets_a_hint(tmp_path):
    oarlock.save({}, tmp_path / "model.pdparams")
    with pytest.raises(ValueError, match=r"did you mean .*model\.pdparams"):
        oarlock.load(tmp_path / "model")
