"""Tensors to and from Python values, arrays, pickles and text."""

import copy
import pickle

import numpy as np
import pytest

import oarlock as paddle


class Tagged(paddle.Tensor):
    pass


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1, "int64"),
        ([True], "bool"),
        ([1, 2.5], "float32"),
        (1j, "complex64"),
        (np.ones(2), "float64"),
        (np.float64(1), "float64"),
        ([np.ones(2)], "float32"),
        ([paddle.ones([], "float64")], "float64"),
        (np.ones(2, ">i4"), "int32"),
        (np.ones(2, "uint16"), "bfloat16"),
        ([], "float32"),
    ],
)
def test_dtype_of_data(data, dtype):
    assert paddle.to_tensor(data).dtype is getattr(paddle, dtype)


@pytest.mark.parametrize("data", [None, "1", {1: 2}, [[1], [1, 2]], np.ones(1, "uint32")])
def test_bad_data(data):
    with pytest.raises((TypeError, ValueError), match="to_tensor: needs"):
        paddle.to_tensor(data)


def test_the_constructor():
    assert paddle.Tensor().shape == [0]
    assert paddle.Tensor(2, 3).shape == [2, 3]
    assert paddle.Tensor([1, 2]).dtype is paddle.float32
    assert paddle.Tensor(np.ones(2)).dtype is paddle.float64


def test_arrays_are_copied_both_ways():
    array = np.ones((2, 3))
    x = paddle.to_tensor(array).T
    array[:] = x.numpy()[:] = np.asarray(x)[:] = 5
    assert x.sum().item() == 6
    assert x.numpy().flags.c_contiguous


def test_bfloat16_is_bits_only_in_arrays():
    x = paddle.to_tensor([1.5], "bfloat16")
    np.testing.assert_array_equal(x.numpy(), np.uint16([16320]), strict=True)
    assert x.tolist() == np.asarray(x, "float32").tolist() == [x.item()] == [1.5]


def test_python_values():
    x = paddle.to_tensor([[1.5, 2], [3, 0]])
    assert (float(x[0, :1]), int(x[0, 0]), bool(x[1, 1]), len(x)) == (1.5, 1, False, 2)
    assert (x.item(1), x.item(1, 0), "abc"[paddle.to_tensor(2)]) == (2, 3, "c")
    assert [row.tolist() for row in x] == x.tolist()
    assert np.eye(3)[paddle.to_tensor([1])].shape == (1, 3)
    assert x not in (None, [1])
    assert {x: 1}[x] == 1
    with pytest.raises(AssertionError, match="one element"):
        bool(x)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_class_flag_and_attributes(duplicate):
    x = Tagged([1, 2], stop_gradient=False)
    x.tags = ["a"]
    twin = duplicate(x)
    assert (type(twin), twin.stop_gradient, twin.tags) == (Tagged, False, ["a"])
    assert twin.tags is not x.tags
    (twin * twin).sum().backward()
    twin.set_value(np.zeros(2, "float32"))
    assert (x.tolist(), x.grad, twin.grad.tolist()) == ([1, 2], None, [2, 4])


def test_set_value_keeps_the_layout_and_reaches_views():
    x = paddle.zeros([2, 3]).T.clone()
    row, strides = x[0], x._data.strides
    x.set_value(np.ones((3, 2), "float32"))
    assert (x._data.strides, row.tolist()) == (strides, [1, 1])


def test_text():
    assert repr(paddle.to_tensor([[-1.5, 2], [30, np.nan]])) == (
        "Tensor(shape=[2, 2], dtype=float32, place=Place(cpu), stop_gradient=True,\n"
        "       [[-1.50000000,  2.        ],\n"
        "        [ 30.       ,  nan       ]])"
    )
    assert str(paddle.arange(2000)).endswith("[0   , 1   , 2   , ..., 1997, 1998, 1999])")
    assert f"{paddle.to_tensor(1.5)} {paddle.to_tensor([1.5]):.2f}" == "1.5 1.50"


def test_other_devices_are_refused():
    assert paddle.set_device("cpu") == paddle.zeros([1]).place == paddle.CPUPlace()
    for attempt in (
        lambda: paddle.set_device("xpu"),
        lambda: paddle.XPUPlace(0),
        lambda: paddle.zeros([1], device="npu:0"),
        lambda: paddle.zeros([1]).to("xpu"),
    ):
        with pytest.raises(ValueError, match="'cpu'"):
            attempt()


def test_the_default_dtype():
    paddle.set_default_dtype("float64")
    try:
        made = [paddle.to_tensor(1.0), paddle.ones([1]), paddle.rand([1]), paddle.arange(2) / 2]
    finally:
        paddle.set_default_dtype("float32")
    assert {x.dtype for x in made} == {paddle.float64}


def test_only_dynamic_mode_exists():
    paddle.disable_static()
    with pytest.raises(NotImplementedError, match="static-graph"):
        paddle.enable_static()
    assert paddle.in_dynamic_mode()
    assert paddle.is_compiled_with_cuda() == (paddle.device.device_count() > 0)


def test_size_is_a_number_and_a_function(tmp_path):
    x = paddle.ones([2, 3])
    assert (x.size, x.size(), x.size(0), x.size(dim=-1)) == (6, [2, 3], 2, 3)
    assert x.reshape([x.size]).shape == [6]
    assert type(pickle.loads(pickle.dumps(x.size))) is int
    paddle.save({"size": x.size}, tmp_path / "file")
    assert paddle.load(tmp_path / "file") == {"size": 6}
    with pytest.raises(IndexError, match="size: needs an axis"):
        x.size(2)


@pytest.mark.skipif(paddle.is_compiled_with_cuda(), reason="there is one")
def test_there_is_no_gpu_to_move_to():
    with pytest.raises(ValueError, match=r"cuda: needs .*GPU"):
        paddle.ones([1]).cuda()
