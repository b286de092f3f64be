"""`oarlock inspect`."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock.cli import main

TESTS = Path(__file__).parents[1]
PADDLE = TESTS / "serialization/fixtures/paddle-3.3.1"


@pytest.fixture
def rows(capsys):
    """The listing's lines, with one space between columns."""

    def rows(path):
        assert main(["inspect", str(path)]) == 0
        return [" ".join(line.split()) for line in capsys.readouterr().out.split("\n")]

    return rows


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PADDLE / "linear.pdparams", ["weight float32 [2, 3] 6 24 B", "total of 2 9 36 B"]),
        (PADDLE / "adam.pdopt", ["total of 8 22 88 B", "LR_Scheduler/last_lr 0.5"]),
        (PADDLE / "nested.pdparams", ["tensors/0 bfloat16 [2] 2 4 B", "best 0.25"]),
        (PADDLE / "state.safetensors", ["half bfloat16 [2, 3] 6 12 B", "count int64 [] 1 8 B"]),
        (PADDLE / "export/linear", ["input x float32[-1, 2]", "matmul 1", "total of 2 9 36 B"]),
        (PADDLE / "export/linear.pdiparams", ["linear_0.w_0 float32 [2, 3] 6 24 B"]),
        (PADDLE / "variables/w", ["0 float32 [2, 3] 6 24 B"]),
        (
            TESTS / "cli/fixtures/run-version-1",
            ["run.json 554 B", "model/name 'small_resnet'", "total of 32 3,640 14.2 KiB"],
        ),
        (
            TESTS / "jit/fixtures/version-1/network",
            ["Method features", "input float32[s0, 2, s1, s2]", "while 1", "total of 8 107 428 B"],
        ),
    ],
)
def test_each_kind_of_file(rows, path, expected):
    assert set(expected) <= set(rows(path))


def test_an_onnx_model(rows, tmp_path):
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    graph = make.make_graph(
        [make.make_node("Add", ["x", "w"], ["y"])],
        "graph",
        [make.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", 3])],
        [make.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None, 3])],
        [onnx.numpy_helper.from_array(np.ones(3, "float32"), "w")],
    )
    onnx.save(make.make_model(graph), tmp_path / "m.onnx")
    expected = {"input x float32[N, 3]", "output y float32[?, 3]", "Add 1", "w float32 [3] 3 12 B"}
    assert expected <= set(rows(tmp_path / "m.onnx"))


def test_onnx_without_its_extra(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    (tmp_path / "m.onnx").write_bytes(b"\x08\x08")
    assert main(["inspect", str(tmp_path / "m.onnx")]) == 1
    assert "pip install onnx" in capsys.readouterr().err


def test_a_files_text_stays_text(rows, tmp_path):
    path = tmp_path / "\x1b]0;title\x07"
    oarlock.save({"\x1b[2J\n[bold]权重\u202e\udc80": oarlock.ones([1]), "n": [10**5000]}, path)
    lines = rows(path)
    assert all(line.isprintable() for line in lines)
    assert r"\x1b[2J\n[bold]权重\u202e\udc80 float32 [1] 1 4 B" in lines


def test_shared_containers_are_listed_once(rows, tmp_path):
    tree = [np.zeros(1)]
    for _ in range(60):
        tree = [tree, tree]
    oarlock.save(tree, tmp_path / "tree")
    assert len(rows(tmp_path / "tree")) < 100


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (Path.mkdir, "no run.json"),
        (Path.touch, "is empty"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_text('{"a": 1}'), "neither a program nor"),
        (lambda path: path.write_text('{"a": ' + "[" * 10**5), "nests over"),
        (lambda path: path.write_bytes(b"\x80\x04cos\n\x1b[2J\n."), "never runs code"),
    ],
)
def test_what_cannot_be_listed_gets_one_line(tmp_path, capsys, make, message):
    make(path := tmp_path / "file")
    assert main(["inspect", str(path)]) == 1
    output, error = capsys.readouterr()
    assert not output and message in error and str(path) in error and error[:-1].isprintable()
