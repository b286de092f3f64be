"""What programs import in passing, and what is left out."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.compat.paths import LEFT_OUT


def test_a_star_import_from_a_deep_path_leaves_other_names_alone(write, python):
    program = """
        import builtins
        import paddle.distributed as dist
        from paddle.common_ops_import import *
        assert dist.get_rank() == 0 and in_dygraph_mode() and ParamAttr and LayerHelper

        from oarlock.compat.paths import DEEP_PATHS
        for path in DEEP_PATHS:
            exec(f"from {path} import *", names := {})
            print(*names.keys() & {*vars(builtins), "Any", "annotations"}, end="")
    """
    assert python("-m", "oarlock", "run", write("program.py", program)).stdout == ""


def test_paths_that_projects_import(write, python):
    program = f"""
        import importlib, paddle
        assert paddle.base.framework.in_dygraph_mode()
        assert not paddle.base.core.is_compiled_with_cuda()
        assert paddle.vision.models.lenet.LeNet is paddle.vision.models.LeNet
        assert paddle.sparse.nn.Conv3D and paddle.utils.cpp_extension.setup
        assert vars(paddle.nn.layer.activation)["ReLU"] is paddle.nn.ReLU
        assert issubclass(paddle.nn.BatchNorm2D, paddle.nn.layer.norm._BatchNormBase)
        assert paddle.tensor.creation.create_parameter is paddle.framework.create_parameter
        frozen = paddle.base.framework.EagerParamBase.from_tensor(paddle.ones([2]), trainable=False)
        assert isinstance(frozen, paddle.nn.Parameter) and frozen.stop_gradient
        assert paddle.paddle.zeros is paddle.zeros
        import paddle.device.cuda, paddle.version as version
        from paddle.base import core, unique_name
        from paddle.common_ops_import import LayerHelper, Variable, check_type, convert_dtype
        assert (version.major, paddle.device.cuda.device_count()) == ("3", 0)
        assert core.VarDesc.VarType.BF16 is core.DataType.BFLOAT16 is paddle.bfloat16
        assert isinstance(paddle.ones([1]), Variable) and convert_dtype(paddle.int8) == "int8"
        assert unique_name.guard is paddle.utils.unique_name.guard

        from paddle.sparse.nn.functional import relu
        from paddle.quantization import *
        from paddle.static import Program
        class Mine(paddle.nn.quant.QuantStub, paddle.nn.Layer):
            def __init__(self): ...
        assert not isinstance(1, Program) and Program is paddle.base.Program
        modules = map(importlib.import_module, {list(LEFT_OUT)})
        assert LayerHelper("op", input=[frozen]).input_dtype() is paddle.float32
        append = LayerHelper("op", size=1).append_op
        uses = [relu, Mine, Program, append, paddle.enable_static, paddle.static.nn.fc]
        for use in [*uses, *(module.anything for module in modules)]:
            try:
                use()
            except NotImplementedError as error:
                print(error)
    """
    lines = python("-m", "oarlock", "run", write("program.py", program)).stdout.splitlines()
    assert len(lines) == 6 + len(LEFT_OUT)
    assert lines[0] == (
        "paddle.sparse.nn.functional.relu: Oarlock leaves out sparse tensors on purpose. "
        "Use dense tensors, with gather, scatter and masks."
    )
    assert "paddle.nn.quant.QuantStub: Oarlock leaves out quantization" in lines[1]
    assert all("paddle.jit.to_static" in line for line in lines[2:6])


def test_static_has_only_paddles_names():
    assert not hasattr(paddle.static, "anything")


def test_an_initializer_takes_a_parameters_block():
    weight = paddle.create_parameter([1], "float32")
    paddle.nn.initializer.Constant(3.0)(weight, weight.block)
    assert weight.item() == 3


def test_devices():
    assert paddle.device("cpu") == paddle.device.get_default_device() == paddle.get_device()
    assert paddle.get_device(paddle.ones([1])) == -1
    for use in [paddle.device, paddle.device.device_guard, paddle.device.cuda.get_device_name]:
        with pytest.raises(ValueError, match="only"):
            use("xpu:0")


def test_a_devices_random_state():
    state = paddle.device.get_rng_state()
    first = paddle.rand([3]).tolist()
    paddle.device.set_rng_state(state)
    assert paddle.rand([3]).tolist() == first


def test_streams_and_events():
    device, default = paddle.device, paddle.device.current_stream()
    with device.stream_guard(stream := device.Stream()):
        assert device.current_stream() is stream
        start, end = (stream.record_event(device.Event(enable_timing=True)) for _ in range(2))
    assert device.current_stream() is default
    assert start.elapsed_time(end) == -end.elapsed_time(start) >= 0
    with pytest.raises(ValueError, match="enable_timing"):
        start.elapsed_time(stream.record_event())


def test_flags_are_set_all_or_none():
    name = "FLAGS_call_stack_level"
    for flags, error in [
        ({"FLAGS_unknown": 1}, ValueError),
        ({"FLAGS_benchmark": "yes"}, ValueError),
        ({"FLAGS_set_to_1d": True}, NotImplementedError),
    ]:
        with pytest.raises(error, match=next(iter(flags))):
            paddle.set_flags({name: 2} | flags)
    assert paddle.get_flags(name) == {name: 1}
    paddle.set_flags({name: 2})
    assert paddle.get_flags([name]) == {name: 2}
    paddle.set_flags({name: 1})


def test_the_flag_that_checks_for_nan():
    paddle.set_flags({"FLAGS_check_nan_inf": 1})
    try:
        with pytest.raises(RuntimeError, match="log first made NaN"):
            paddle.to_tensor(-1.0).log()
    finally:
        paddle.set_flags({"FLAGS_check_nan_inf": False})
    assert np.isnan(paddle.to_tensor(-1.0).log().item())
    with paddle.autograd.detect_anomaly(), pytest.raises(NotImplementedError, match="inside"):
        paddle.set_flags({"FLAGS_check_nan_inf": True})


def test_to_static_prints_when_asked(capsys):
    def convert():
        paddle.jit.to_static(lambda x: x.tanh(), full_graph=True)(paddle.ones([1]))
        return capsys.readouterr()

    paddle.jit.set_code_level(also_to_stdout=True)
    paddle.jit.set_verbosity(2)
    try:
        printed = convert()
    finally:
        paddle.jit.set_code_level(0)
        paddle.jit.set_verbosity(0)
    assert "def " in printed.out and printed.out in printed.err and "= tanh(" in printed.err
    assert convert() == ("", "")


@pytest.mark.parametrize("convert", [lambda f: f, paddle.jit.to_static(full_graph=True)])
def test_case_and_switch_case(convert):
    @convert
    def choose(x, index):
        branches = {5: lambda: x * 5, 1: lambda: x + 1}
        return [
            paddle.static.nn.switch_case(index, branches),
            paddle.static.nn.switch_case(index, list(branches.values()), lambda: -x),
            paddle.static.nn.case([(index > 0, lambda: x), (index > 1, lambda: x * 2)], x.exp),
        ]

    for index, expected in [(0, [10, 10, np.exp(2)]), (1, [3, 3, 2]), (7, [10, -2, 2])]:
        results = choose(paddle.to_tensor(2.0), paddle.to_tensor(index))
        assert [each.item() for each in results] == pytest.approx(expected)
