"""What is saved comes back, in Paddle's layout."""

import collections
import io
import pickle
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock.foundation import dtypes

FIXTURES = sorted(Path(__file__).parent.glob("fixtures/*-*/"))


def saved(obj, **options):
    buffer = io.BytesIO()
    oarlock.save(obj, buffer, **options)
    buffer.seek(0)
    return buffer


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_every_dtype_and_shape(protocol):
    state = {
        f"{dtype} {shape}": oarlock.to_tensor(
            np.arange(np.prod(shape)).reshape(shape).astype(dtype)
        )
        for dtype in dtypes.ANY
        for shape in [(), (0, 2), (2, 3)]
    }
    loaded = oarlock.load(saved(state, protocol=protocol))
    assert list(loaded) == list(state)
    for key, tensor in state.items():
        found = loaded[key]
        assert (found.dtype, found.name, found.stop_gradient) == (tensor.dtype, tensor.name, True)
        np.testing.assert_array_equal(found.numpy(), tensor.numpy(), strict=True)


def test_the_layout_is_paddles():
    x = oarlock.to_tensor([[1.0, 2.0], [3.0, 4.0]]).astype("bfloat16").transpose([1, 0])
    state = pickle.load(saved({"x": x, "schedule": {"last_lr": 0.5}}))
    assert state["x"].dtype == np.uint16
    assert state["x"].tolist() == [[0x3F80, 0x4040], [0x4000, 0x4080]]
    assert state["StructuredToParameterName@@"] == {"x": x.name}
    name, array = pickle.load(saved({"x": x, "epoch": 1}))["x"]
    assert (name, array.tolist()) == (x.name, state["x"].tolist())


@pytest.mark.parametrize("protocol", [2, 4])
def test_plain_data(protocol):
    data = collections.OrderedDict(
        numbers=[None, True, 2**70, 1.5, 2j, np.float32(3), np.int64(4), np.bool_(True)],
        text=("é", b"", b"\xff", np.str_("a"), np.str_("")),
        sets={1: {2}, (3, 4): frozenset({5})},
    )
    assert repr(oarlock.load(saved(data, protocol=protocol))) == repr(data)


def test_bare_arrays_become_tensors_only_where_no_tensor_was_saved():
    array = np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3))
    (alone,) = oarlock.load(saved([array]))
    assert (alone.dtype, alone.tolist()) == (oarlock.float32, array.tolist())
    beside, tensor = oarlock.load(saved([array, alone]))
    assert (type(beside), type(tensor)) == (np.ndarray, oarlock.Tensor)


def test_numpys_random_state_survives():
    state = np.random.RandomState(0).get_state()
    np.testing.assert_equal(oarlock.load(saved(state)), state)


def test_options_of_load():
    x = oarlock.to_tensor([1.0])
    assert type(oarlock.load(saved(x), return_numpy=True)) is np.ndarray
    state = oarlock.load(saved({"x": x}), return_numpy=True, keep_name_table=True)
    assert state["x"].flags.writeable
    assert state["StructuredToParameterName@@"] == {"x": x.name}


def test_tied_weights_load_as_separate_tensors():
    x = oarlock.to_tensor([1.0])
    state = oarlock.load(saved({"a": x, "b": x}))
    state["a"][0] = 5.0
    assert state["b"].tolist() == [1.0]


def test_a_file_object_holds_several_saves():
    buffer = io.BytesIO()
    for epoch in range(3):
        oarlock.save({"epoch": epoch}, buffer)
    buffer.seek(0)
    assert [oarlock.load(buffer)["epoch"] for _ in range(3)] == [0, 1, 2]


def test_sliced_arrays_are_joined():
    state = {
        "w@@.0": np.arange(4.0),
        "w@@.1": np.arange(4.0, 6.0),
        "UnpackBigParamInfor@@": {"w": {"OriginShape": (2, 3), "slices": ["w@@.0", "w@@.1"]}},
    }
    loaded = oarlock.load(io.BytesIO(pickle.dumps(state, 2)))
    assert {key: x.tolist() for key, x in loaded.items()} == {"w": [[0, 1, 2], [3, 4, 5]]}


def test_pickles_of_numpy_1_and_protocol_5():
    array = np.arange(6.0).reshape(2, 3)
    old = pickle.dumps(array, 2).replace(b"numpy._core", b"numpy.core")
    for data in (old, pickle.dumps(array, 5)):
        assert oarlock.load(io.BytesIO(data)).tolist() == array.tolist()


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        ({"a": [Path()]}, r"PosixPath at obj\['a'\]\[0\]"),
        (np.array([None]), "dtype object"),
        (np.ma.array([1]), "MaskedArray"),
        ({"a": collections.defaultdict(int)}, "defaultdict"),
        (oarlock.nn.Sequential(), r"save its state_dict\(\)"),
    ],
)
def test_save_refuses_what_load_could_not_read(obj, message):
    buffer = io.BytesIO()
    with pytest.raises(TypeError, match=message):
        oarlock.save(obj, buffer)
    assert buffer.getvalue() == b""


def test_save_refuses_a_cycle():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ValueError, match="save: containers hold themselves"):
        saved(cycle)


def test_bad_options():
    with pytest.raises(ValueError, match="protocol"):
        saved(1, protocol=5)
    with pytest.raises(ValueError, match="'compress'"):
        saved(1, compress=True)
    with pytest.raises(NotImplementedError, match="use_binary_format"):
        saved(1, use_binary_format=True)
    with pytest.raises(ValueError, match="binary file object"):
        oarlock.load(io.StringIO())


@pytest.mark.parametrize("directory", FIXTURES, ids=lambda directory: directory.name)
def test_stored_files_load(directory):
    for name in ("linear.pdparams", "linear-protocol-2.pdparams"):
        state = oarlock.load(directory / name)
        assert {key: (x.name, x.tolist()) for key, x in state.items()} == {
            "weight": ("linear_0.w_0", [[0, 1, 2], [3, 4, 5]]),
            "bias": ("linear_0.b_0", [1, 1, 1]),
        }

    optimizer = oarlock.load(directory / "adam.pdopt")
    assert optimizer["LR_Scheduler"] == {"last_epoch": 0, "last_lr": 0.5}
    assert optimizer["linear_0.b_0_moment1_0"].tolist() == pytest.approx([0.1] * 3)

    nested = oarlock.load(directory / "nested.pdparams")
    half, (seven, flags) = nested["tensors"]
    assert (half.name, half.dtype) == ("half", oarlock.bfloat16)
    assert half.astype("float32").tolist() == [1.5, -2.0]
    assert (seven.shape, seven.item(), flags.tolist()) == ([], 7, [True, False])
    assert (nested["epoch"], nested["best"], type(nested["array"])) == (3, 0.25, np.ndarray)
