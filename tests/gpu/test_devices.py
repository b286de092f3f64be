"""Places, transfers, memory and what is shared with other libraries."""

import copy
import ctypes
import gc
import pickle
import subprocess
import sys

import cupy
import numpy as np
import pytest

import oarlock as paddle
from oarlock import device
from oarlock.backends import devices

ROWS = np.arange(6, dtype="float32").reshape(2, 3)


@pytest.mark.parametrize("name", ["gpu", "GPU:0", "cuda", "cuda:0", 0])
def test_every_spelling_names_the_gpu(name):
    with device.device_guard(name):
        assert paddle.get_device() == "gpu:0"
        x = paddle.to_tensor(ROWS)
    assert paddle.get_device() == "cpu"
    assert (x.place, x.is_cuda, x.get_device()) == (paddle.CUDAPlace(0), True, 0)
    assert (x.device, x.device.type, x.device.index) == ("cuda:0", "cuda", 0)
    assert "place=Place(gpu:0)" in repr(x)
    assert "[3., 4., 5.]" in repr(x)


def test_a_second_gpu_is_refused():
    with pytest.raises(ValueError, match="a process uses one GPU"):
        paddle.set_device("gpu:1")
    assert paddle.get_device() == "cpu"


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float16", "float64", "complex64"])
@pytest.mark.parametrize("size", [0, 3, 2**16])
def test_a_strided_tensor_makes_the_round_trip(dtype, size):
    x = (paddle.arange(2 * size).reshape([2, size]) % 7).astype(dtype)
    for view in (lambda x: x, lambda x: x.T, lambda x: x[:, ::-2]):
        assert np.array_equal(view(x).cuda().numpy(), view(x).numpy())
        assert np.array_equal(view(x.cuda()).cpu().numpy(), view(x).numpy())


def _written(x, number):
    x = x.clone()
    x[0] = number
    return x


@pytest.mark.parametrize(
    "join",
    [
        lambda x, number: x * number,
        lambda x, number: x.clone().add_(number),
        lambda x, number: paddle.where(x > 1, x, number),
        _written,
    ],
)
def test_a_number_from_the_host_gets_its_gradient_there(join):
    results = []
    for place in ("cpu", "gpu"):
        weights = paddle.to_tensor([0.5, 2.0], place="cpu", stop_gradient=False)
        x = paddle.to_tensor([1.0, 3.0], place=place, stop_gradient=False)
        loss = join(x, (weights * weights).sum()).square().sum()
        (first,) = paddle.grad(loss, weights, create_graph=True)
        (loss + first.sum()).backward()
        assert first.place == weights.grad.place == weights.place and x.grad.place == x.place
        results.append([first.numpy(), weights.grad.numpy(), x.grad.numpy()])
    np.testing.assert_allclose(*results, rtol=1e-6)


def test_gradients_cross_back():
    x = paddle.to_tensor(ROWS, stop_gradient=False)
    (x.to("gpu", "float64") * 3).sum().backward()
    assert not x.grad.is_cuda
    assert x.grad.tolist() == [[3] * 3] * 2


@pytest.mark.parametrize("place", ["cpu", "gpu"])
def test_keywords_choose_the_device_whatever_the_default(place):
    with device.device_guard("cpu" if place == "gpu" else "gpu"):
        x = paddle.to_tensor(ROWS, place=place)
        made = [
            *(make([2], device=place) for make in (paddle.zeros, paddle.rand, paddle.randn)),
            *(make(2, device=place) for make in (paddle.arange, paddle.eye, paddle.randperm)),
            paddle.Tensor(ROWS, place=place),
            paddle.as_tensor([1], device=place),
            paddle.fft.fftfreq(4, device=place),
            paddle.ones([1]).to(x),
            paddle.ones_like(x),
            paddle.randn_like(x),
            x.new_zeros([1]),
            copy.copy(x),
            copy.deepcopy(x),
            x + ROWS,
            x[[1, 0]],
            x[paddle.to_tensor([1])],
            x @ ROWS.T,
        ]
        assert [each.is_cuda for each in made] == [place == "gpu"] * len(made)
        assert pickle.loads(pickle.dumps(x)).is_cuda != x.is_cuda


def test_loading_values_leaves_a_tensor_where_it_is():
    x = paddle.zeros([2, 3]).cuda()
    x.set_value(ROWS)
    x[0] = [7, 8, 9]
    x[1, 0] = 5
    on_host = paddle.zeros([1]).copy_(x)
    assert (x.is_cuda, on_host.is_cuda) == (True, False)
    assert on_host.tolist() == [[7, 8, 9], [5, 4, 5]]


def test_mixing_devices_raises_and_loses_nothing():
    x = paddle.to_tensor(ROWS, place="gpu", stop_gradient=False)
    y = x * 1
    square = y * y
    with pytest.raises(ValueError, match=r"add: needs its tensors on one device.*on gpu:0.*on cpu"):
        y + paddle.ones([3])
    with pytest.raises(ValueError, match="one device"):
        y[0] = paddle.ones([3])
    square.sum().backward()
    assert np.array_equal(x.grad.numpy(), 2 * ROWS)


def test_an_upload_does_not_wait_and_its_source_is_free_at_once(counting):
    batch = np.ones((64, 1024), "float32")
    with counting() as counts:
        x = paddle.to_tensor(batch, place="gpu")
    batch[...] = 2
    assert counts["synchronizations"] == 0
    assert (x.numpy() == 1).all()


def test_a_source_that_another_library_pinned_is_free_at_once_too():
    address = cupy.cuda.runtime.hostAlloc(64, 0)
    labels = np.frombuffer((ctypes.c_int64 * 8).from_address(address), "int64")
    labels[...] = 1
    x = devices.gpu().upload(labels)
    labels[...] = 2
    assert x.tolist() == [1] * 8
    cupy.cuda.runtime.freeHost(address)


def test_pinned_memory():
    pinned = paddle.to_tensor(ROWS).pin_memory()
    assert pinned.place == pinned[0].place == paddle.CUDAPinnedPlace()
    assert pinned.pin_memory() is pinned
    assert pinned.cpu().place == (pinned + 1).place == paddle.CPUPlace()
    for blocking in (True, False):
        assert np.array_equal(pinned.cuda(blocking=blocking).pin_memory().numpy(), ROWS)
    assert paddle.zeros([2], pin_memory=True).place.is_cuda_pinned_place()


def test_the_counters_keep_the_peak():
    while gc.collect():  # What one pass frees may leave more, such as an earlier test's graph.
        pass
    device.reset_peak_memory_stats()
    before = device.memory_allocated()
    paddle.zeros([2**20], device="gpu")
    assert device.memory_allocated() == before
    assert device.cuda.max_memory_allocated() >= before + 2**22
    reserved = device.memory_reserved()
    device.empty_cache()
    assert device.max_memory_reserved() >= reserved >= device.memory_reserved()
    device.reset_max_memory_allocated()
    assert device.max_memory_allocated() == device.memory_allocated() <= device.memory_reserved()


def test_running_out_of_memory_is_an_error_that_passes():
    with pytest.raises(MemoryError, match="full: the GPU is out of memory"):
        paddle.zeros([2**40], device="gpu")
    assert paddle.ones([2], device="gpu").tolist() == [1, 1]


def test_questions_about_the_gpu():
    assert paddle.is_compiled_with_cuda()
    assert device.get_available_device()[0] == "gpu:0"
    properties = device.cuda.get_device_properties()
    assert properties.name == device.get_device_name("gpu:0")
    assert device.get_device_capability() >= (8, 0)
    free, total = paddle.cuda.mem_get_info()
    assert 0 < free <= total <= properties.total_memory
    with pytest.raises(ValueError, match="needs a GPU, got 'cpu'"):
        device.memory_allocated("cpu")


def test_what_a_script_asks_and_sets_before_it_trains(write, python):
    script = """
import paddle
assert float(paddle.version.cuda()) >= 13 and paddle.version.cudnn().startswith("9.")
paddle.set_flags({"FLAGS_cudnn_batchnorm_spatial_persistent": 1, "FLAGS_cudnn_allow_tf32": True})
paddle.set_device("gpu")
paddle.utils.run_check()
"""
    assert "works on this GPU" in python("-m", "oarlock", "run", write("a.py", script)).stdout


def test_events_and_streams(on_gpu):
    start, end = device.Event(enable_timing=True), device.Event(enable_timing=True)
    start.record()
    with device.stream_guard(stream := device.Stream()):
        x = paddle.ones([4]) + 1
    stream.record_event(end)
    assert start.elapsed_time(end) >= 0
    assert end.query()
    assert (stream.device, x.tolist()) == (paddle.CUDAPlace(0), [2] * 4)


def test_the_random_state_comes_back(on_gpu):
    state = paddle.get_cuda_rng_state()
    draw = lambda: paddle.nn.functional.dropout(paddle.rand([16])).tolist()  # noqa: E731
    first, second = draw(), draw()
    paddle.set_cuda_rng_state(state)
    assert draw() == first != second


@pytest.mark.parametrize("share", [cupy.from_dlpack, cupy.asarray])
def test_another_library_shares_a_tensors_memory(share):
    x = paddle.to_tensor(ROWS, place="gpu")
    theirs = share(x)
    x.add_(x)
    assert theirs.data.ptr == x.data_ptr()
    assert np.array_equal(theirs.get(), 2 * ROWS)


def test_a_consumers_stream_follows_ours():
    interface = paddle.ones([1]).cuda().__cuda_array_interface__
    assert interface["stream"] == device.current_stream().cuda_stream
    assert not hasattr(paddle.ones([1]), "__cuda_array_interface__")


def test_our_stream_keeps_its_order_with_the_default_stream():
    assert not devices.gpu().stream().is_non_blocking


def test_a_tensor_shares_another_librarys_memory():
    theirs = cupy.asarray(ROWS)
    for exported in (theirs.T, theirs.T.__dlpack__(), theirs.T.__dlpack__(max_version=(1, 0))):
        x = paddle.from_dlpack(exported)
        assert (x.data_ptr(), x.tolist()) == (theirs.data.ptr, ROWS.T.tolist())
    assert paddle.from_dlpack(paddle.to_dlpack(x)).data_ptr() == theirs.data.ptr
    assert paddle.from_dlpack(theirs[::-1]).tolist() == ROWS[::-1].tolist()
    assert not paddle.from_dlpack(theirs, device="cpu").is_cuda
    with pytest.raises(BufferError, match="cannot share"):
        paddle.from_dlpack(theirs, device="cpu", copy=False)


def test_info_lists_the_gpu():
    shown = subprocess.check_output([sys.executable, "-m", "oarlock", "info"], text=True)
    assert device.get_device_name() in shown
