"""Running what real Paddle exported. `conformance/exports/record.py` makes the archive."""

import copy
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from conformance.exports.replay import assert_matches, assert_replays, recorded
from oarlock.jit.paddle_exports.files import read_export
from oarlock.jit.paddle_exports.mappings import MAPPINGS

ARCHIVE = Path(__file__).parent / "fixtures/paddle-3.3.1-exports.zip"
with zipfile.ZipFile(ARCHIVE) as archive:
    NAMES = [name.removesuffix(".npz") for name in archive.namelist() if name.endswith(".npz")]


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    shutil.unpack_archive(ARCHIVE, folder := tmp_path_factory.mktemp("exports"))
    return folder


@pytest.fixture
def edited(exports, tmp_path):
    """Copies an export, after a function has changed its list of ops."""

    def edit(name, change):
        document = json.loads((exports / f"{name}.json").read_text())
        change(document["program"]["regions"][0]["blocks"][0]["ops"])
        (tmp_path / "m.json").write_text(json.dumps(document, indent=2))
        if (exports / f"{name}.pdiparams").exists():
            shutil.copy(exports / f"{name}.pdiparams", tmp_path / "m.pdiparams")
        return tmp_path / "m"

    return edit


def first(ops, name):
    return next(op for op in ops if op["#"] == f"1.{name}")


def attribute(op, name):
    return next(each["AT"] for each in op["A"] if each["N"] == name)


def inputs_of(prefix):
    return [paddle.to_tensor(x) for x in recorded(prefix)[-1]["input"].values()]


@pytest.mark.parametrize("name", sorted({*NAMES} - {"trimming"}))
def test_compiled_once_for_all_sizes(exports, name):
    loaded = paddle.jit.load(exports / name)
    assert_replays(loaded, exports / name)
    method = loaded._exported["forward"]
    assert method._is_compilable == (name != "stepping")
    assert method._compiled.retrace_reasons == []


@pytest.mark.parametrize("name", NAMES)
def test_op_by_op(exports, name):
    paddle.jit.enable_to_static(False)
    try:
        assert_replays(paddle.jit.load(exports / name), exports / name)
    finally:
        paddle.jit.enable_to_static(True)


def test_paddles_results_check_each_mapping(exports):
    counts = [read_export(str(exports / f"{name}.json")).program.op_counts() for name in NAMES]
    checked = {MAPPINGS[op].function for each in counts for op in each if op in MAPPINGS}
    unchecked = {op.rstrip("_") for op, each in MAPPINGS.items() if each.function not in checked}
    assert not unchecked, sorted(unchecked)


@pytest.mark.parametrize("name", ["classifier", "segmenter", "encoder"])
def test_gradients_and_their_keys_are_paddles(exports, name):
    loaded = paddle.jit.load(exports / name)
    assert isinstance(loaded, paddle.jit.TranslatedLayer) and not loaded.training
    loaded.train()
    paddle.utils.flatten(loaded(*inputs_of(exports / name)))[0].sin().sum().backward()
    gradients = {key: x.grad for key, x in loaded.state_dict().items() if x.grad is not None}
    expected = recorded(exports / name)[-1]["gradient"]
    assert gradients.keys() == expected.keys()
    for key, gradient in gradients.items():
        np.testing.assert_allclose(gradient.numpy(), expected[key], 1e-3, 1e-4, err_msg=key)


@pytest.mark.cpu
def test_biases_norms_and_activations_fold_into_the_kernels(exports):
    loaded = paddle.jit.load(exports / "classifier")
    with paddle.no_grad():
        loaded(*inputs_of(exports / "classifier"))
    compiled = loaded._exported["forward"]._compiled.graph_text(compiled=True)
    assert "packed_conv2d(" in compiled and "batch_norm(" not in compiled


def test_an_addition_along_another_axis_is_no_bias(edited):
    def change(ops):
        sizes = attribute(first(ops, "full_int_array"), "value")["D"]
        sizes[1], sizes[3] = sizes[3], sizes[1]

    with pytest.raises(ValueError, match="broadcast"):
        paddle.jit.load(edited("classifier", change))(paddle.ones([1, 3, 6, 6]))


def test_methods_share_weights_through_training_copying_and_saving(exports, tmp_path):
    loaded = paddle.jit.load(exports / "classifier")
    (image,), features = inputs_of(exports / "classifier"), paddle.ones([3, 4])
    untouched, before = copy.deepcopy(loaded), loaded.head(features).numpy()
    loaded(image).sum().backward()
    paddle.optimizer.SGD(0.1, parameters=loaded.parameters()).step()
    assert not np.allclose(loaded.head(features).numpy(), before)
    assert_replays(untouched, exports / "classifier")
    assert "conv" in str(loaded.program())

    paddle.jit.save(loaded, tmp_path / "tuned")
    again = paddle.jit.load(tmp_path / "tuned")
    assert again.state_dict().keys() == loaded.state_dict().keys()
    assert_matches(again(image[:1, :, 1:]).numpy(), loaded(image[:1, :, 1:]).numpy(), "forward")
    assert_matches(again.head(features).numpy(), loaded.head(features).numpy(), "head")


@pytest.mark.parametrize("name", ["segmenter", "branching", "text_recogniser"])
def test_saving_in_our_format(exports, tmp_path, name):
    paddle.jit.save(paddle.jit.load(exports / name), tmp_path / "m")
    assert_replays(paddle.jit.load(tmp_path / "m"), exports / name)


def test_as_part_of_a_converted_function(exports):
    loaded = paddle.jit.load(exports / "branching")
    assert_replays(
        paddle.jit.to_static(lambda x: loaded(x), full_graph=True), exports / "branching"
    )


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_write_to_a_buffer_lasts(edited, tmp_path, is_saved_again):
    """Paddle 3 prunes such writes from its exports, so this adds one."""
    step = [{"N": "value", "AT": {"#": "0.a_f32", "D": 2.0}}]
    write = {"#": "1.increment_", "A": step, "I": [{"%": 1}], "O": [{"%": 99}]}
    loaded = paddle.jit.load(edited("offset", lambda ops: ops.insert(1, write)))
    if is_saved_again:
        paddle.jit.save(loaded, tmp_path / "again")
        loaded = paddle.jit.load(tmp_path / "again")
    start = float(loaded.param_0)
    results = [float(loaded(paddle.zeros([1, 4]))[0, 0]) for _ in range(2)]
    assert results == pytest.approx([start + 2, start + 4])


def test_tensor_arrays_cannot_be_saved(exports, tmp_path):
    with pytest.raises(paddle.jit.ConversionError, match="tensor arrays"):
        paddle.jit.save(paddle.jit.load(exports / "stepping"), tmp_path / "m")


def test_what_cannot_be_traced_warns_once_and_runs(exports):
    loaded = paddle.jit.load(exports / "trimming")
    with pytest.warns(paddle.jit.ConversionWarning, match="op by op.*the op 'slice'") as caught:
        assert_replays(loaded, exports / "trimming")
    assert len(caught) == 1


def test_outputs_have_memory_of_their_own(exports):
    (x,) = inputs_of(exports / "stepping")
    (outputs, _, steps, _), before = paddle.jit.load(exports / "stepping")(x), x.numpy()
    outputs.zero_(), steps.zero_()
    np.testing.assert_array_equal(x.numpy(), before)


@pytest.mark.cpu
def test_bad_inputs_are_named_and_change_nothing(exports):
    loaded = paddle.jit.load(exports / "encoder")
    with pytest.raises(ValueError, match=r"int64\[-1, -1\] for the input 'tokens', got float32"):
        loaded(paddle.ones([1, 3]))
    with pytest.raises(ValueError, match="needs 1 input"):
        loaded()
    with pytest.raises(TypeError, match="tensors or arrays"):
        loaded([[1]])
    with pytest.raises((ValueError, IndexError)) as caught:
        loaded(np.array([[10]]))
    assert "'embedding'" in caught.value.__notes__[0]
    assert_replays(loaded, exports / "encoder")


def test_unknown_ops_and_attributes_are_listed_together(edited):
    def change(ops):
        for _ in range(2):
            first(ops, "relu")["#"] = "1.yolo_box"
        first(ops, "matmul")["#"] = "custom_op.mine"
        first(ops, "conv2d")["A"].append({"N": "use_int8", "AT": {"#": "0.a_bool", "D": True}})

    listed = r"'conv2d' .*'use_int8'.*, 'custom_op.mine' \(1x\), 'yolo_box' \(2x\)"
    with pytest.raises(NotImplementedError, match=listed):
        paddle.jit.load(edited("classifier", change))


def test_an_attributes_unknown_value_raises(edited):
    prefix = edited(
        "classifier", lambda ops: attribute(first(ops, "pool2d"), "pooling_type").update(D="lp")
    )
    with pytest.raises(NotImplementedError, match="pooling_type='lp'"):
        paddle.jit.load(prefix)(paddle.ones([1, 3, 4, 4]))


def test_files_may_be_named_one_by_one(exports, tmp_path):
    shutil.copy(exports / "encoder.json", tmp_path / "graph")
    shutil.copy(exports / "encoder.pdiparams", tmp_path / "weights")
    loaded = paddle.jit.load(tmp_path, model_filename="graph", params_filename="weights")
    assert_replays(loaded, exports / "encoder")


def test_two_programs_with_one_prefix_warn(edited):
    prefix = edited("offset", lambda ops: None)
    paddle.jit.save(paddle.jit.load(prefix), prefix)
    with pytest.warns(UserWarning, match=r"both .* Loading '.*m.oarlock.json'"):
        paddle.jit.load(prefix)


def test_a_pdmodel_gets_the_advice_that_made_the_converted_fixture(tmp_path, monkeypatch):
    (tmp_path / "model.pdmodel").touch()
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/inference.md").read_text(encoding="utf-8")
    with pytest.raises(NotImplementedError, match="Paddle 2's format") as caught:
        paddle.jit.load("model")
    script = re.search(r"```py\n(.*?)```", page, re.DOTALL)[1]
    assert str(caught.value).endswith(script.replace('"', "'"))
