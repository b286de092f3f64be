"""Views by strides, and memory that is shared with other libraries."""

import gc

import numpy as np
import pytest

import oarlock as paddle


def counted(*shape):
    return paddle.arange(float(np.prod(shape))).reshape(shape)


def test_overlapping_windows_add_up_their_gradients_even_after_a_write_to_the_base():
    x = paddle.to_tensor([1.0, 2, 3, 4], stop_gradient=False)
    y = x * 1
    windows = y.unfold(0, 2, 1)
    y.scale_(3)
    windows.sum().backward()
    assert windows.tolist() == [[3, 6], [6, 9], [9, 12]]
    assert x.grad.tolist() == [3, 6, 6, 3]


def test_a_write_through_windows_reaches_the_base_and_refuses_a_gradient():
    base, value = paddle.zeros([5]), paddle.to_tensor(2.0, stop_gradient=False)
    base.unfold(0, 2, 3)[1] = value
    assert base.tolist() == [0, 0, 0, 2, 2]
    with pytest.raises(NotImplementedError, match="write through unfold"):
        base.sum().backward()


def test_windows_convert_with_an_open_length():
    def smoothed(x):
        return x.unfold(0, 3, 2).mean(-1)

    spec = [paddle.static.InputSpec([None])]
    converted = paddle.jit.to_static(smoothed, input_spec=spec, full_graph=True)
    for length in (5, 8):
        x = counted(length).requires_grad_()
        results = [(y.tolist(), paddle.grad(y, x)[0].tolist()) for y in (converted(x), smoothed(x))]
        assert results[0] == results[1]


@pytest.mark.parametrize(
    ("stride", "offset"), [([2], 0), ([1], 8), ([-1], 12), ([1], 2), ([1], -4), ([1, 1], 0)]
)
def test_as_strided_stays_within_the_memory(stride, offset):
    with pytest.raises(ValueError, match="as_strided"):
        counted(4).as_strided([3], stride, offset)


def test_strides_and_exports_are_row_major_whatever_the_layout():
    image = paddle.nn.Conv2D(2, 3, 1)(paddle.rand([1, 2, 2, 2])).detach()
    expected = image.numpy()
    assert image.as_strided([3], [4]).tolist() == expected[0, :, 0, 0].tolist()
    repeated = counted(2).expand([2, 2])
    np.from_dlpack(repeated)[0, 0] = 9
    assert repeated.tolist() == [[9, 1], [0, 1]]


def test_a_view_in_another_dtype_shares_writes():
    x = paddle.ones([2, 2])
    x.view("int32")[0] ^= paddle.to_tensor(-(2**31), "int32")
    assert x.tolist() == [[-1, -1], [1, 1]]
    with pytest.raises(ValueError, match="dense"):
        x.T.view("int64")


@pytest.mark.parametrize("take", [lambda a: a, lambda a: a.T, lambda a: a[1:, ::2], lambda a: a[1]])
@pytest.mark.parametrize("as_capsule", [False, True])
def test_imported_memory_stays_shared(take, as_capsule):
    array = take(np.arange(12, dtype="float32").reshape(3, 4))
    x = paddle.utils.dlpack.from_dlpack(array.__dlpack__() if as_capsule else array)
    assert x.reshape([-1]).tolist() == array.ravel().tolist()
    x.scale_(2)
    array += 1
    expected = array.tolist()
    assert expected == (take(np.arange(12).reshape(3, 4)) * 2 + 1).tolist()
    del array
    gc.collect(0)
    assert x.tolist() == expected


def test_memory_that_cannot_be_shared_is_copied_or_refused():
    frozen = np.arange(3)
    frozen.flags.writeable = False
    for array in (frozen, np.arange(3)[::-1]):
        assert paddle.from_dlpack(array).add_(paddle.to_tensor(1)).tolist() == (array + 1).tolist()
        with pytest.raises(BufferError, match="cannot share"):
            paddle.from_dlpack(array, copy=False)
    with pytest.raises(TypeError, match="uint16"):
        paddle.from_dlpack(np.ones(2, "uint16"))


@pytest.mark.parametrize("x", [paddle.ones([1], "bfloat16"), paddle.ones([1], requires_grad=True)])
def test_what_cannot_be_exported_says_why(x):
    with pytest.raises(BufferError, match="cannot export"):
        x.__dlpack__()


def test_a_converted_layer_sees_outside_writes_to_its_weights():
    layer = paddle.nn.Conv2D(8, 8, 3, bias_attr=False).eval()
    converted, x = paddle.jit.to_static(layer, full_graph=True), paddle.rand([1, 8, 8, 8])
    weights = np.from_dlpack(layer.weight.detach())
    with paddle.no_grad():
        before = [converted(x).numpy() for _ in range(3)][-1]
        weights *= 2
        np.testing.assert_allclose(converted(x).numpy(), 2 * before, atol=1e-5)


def test_older_programs_replace_a_parameter_through_get_tensor():
    weight = paddle.nn.Linear(1, 2).weight
    weight.value().get_tensor().set(np.ones((1, 2), "float32"), paddle.CPUPlace())
    assert np.array(weight.get_tensor()).tolist() == [[1, 1]]
    assert weight.is_leaf and not weight.stop_gradient
