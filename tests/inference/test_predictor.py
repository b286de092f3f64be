import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from conformance.exports.replay import assert_matches, assert_replays, recorded
from oarlock.inference import Config, DataType, PredictorPool, create_predictor
from oarlock.static import InputSpec


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    archive = Path(__file__).parents[1] / "jit/fixtures/paddle-3.3.1-exports.zip"
    shutil.unpack_archive(archive, folder := tmp_path_factory.mktemp("exports"))
    return folder


def predict(predictor, *arrays):
    for name, array in zip(predictor.get_input_names(), arrays, strict=True):
        predictor.get_input_handle(name).copy_from_cpu(array)
    assert predictor.run() is None
    return [predictor.get_output_handle(x).copy_to_cpu() for x in predictor.get_output_names()]


def test_a_deployment_script(exports):
    config = Config(f"{exports}/segmenter.json", f"{exports}/segmenter.pdiparams")
    config.disable_gpu()
    config.set_mkldnn_cache_capacity(10)
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(1024)
    config.disable_glog_info()
    config.switch_ir_optim(False)
    config.enable_memory_optim()
    config.switch_use_feed_fetch_ops(False)
    assert (config.ir_optim(), config.glog_info_disabled(), config.use_gpu()) == (
        False,
        True,
        False,
    )
    predictor = create_predictor(Config(config))
    assert predictor.get_input_names() == ["image"]
    assert predictor.get_output_names() == ["fetch_name_0", "fetch_name_1"]
    image, labels = predictor.get_input_handle("image"), predictor.get_output_handle("fetch_name_1")
    for call in recorded(exports / "segmenter"):
        x, expected = call["input"]["0"], call["output"]["1"]
        image.reshape(x.shape)
        image.copy_from_cpu(x)
        x[:] = 0
        predictor.run()
        labels.copy_to_cpu()[:] = -1
        assert_matches(labels.copy_to_cpu(), expected, "labels")
        assert (labels.shape(), labels.type()) == (list(expected.shape), DataType.INT32)


def test_lists_of_tensors(exports):
    assert_replays(
        lambda *x: create_predictor(Config(exports, "binary")).run(x), exports / "binary"
    )


def test_a_shared_tensor_is_read_at_each_run(exports):
    predictor, x = create_predictor(Config(exports, "offset")), paddle.zeros([1, 4])
    predictor.get_input_handle("x").share_external_data(x)
    (before,) = predictor.run([x])
    x[:] = 1
    predictor.run()
    after = predictor.get_output_handle("fetch_name_0").copy_to_cpu()
    np.testing.assert_allclose(after, before.numpy() + 1, 1e-6)


def test_our_own_programs_under_any_of_their_names(tmp_path):
    model, x = paddle.nn.Linear(4, 2), np.ones([3, 4], "float32")
    paddle.jit.save(model, tmp_path / "m", [InputSpec([None, 4])])
    (weights,) = tmp_path.glob("*.safetensors")
    for paths in [
        (tmp_path,),
        (tmp_path, "m"),
        (tmp_path / "m.oarlock.json", weights),
        (tmp_path / "m.json", tmp_path / "m.pdiparams"),
        (tmp_path / "m.pdmodel", tmp_path / "m.pdiparams"),
    ]:
        (y,) = predict(create_predictor(Config(*paths)), x)
        assert_matches(y, model(paddle.to_tensor(x)).numpy(), str(paths))
    for program in ("m.json", "m.oarlock.json"):
        with pytest.raises(ValueError, match="create_predictor: needs"):
            create_predictor(Config(tmp_path / program, tmp_path / "other.pdiparams"))


def test_our_own_programs_keep_their_inputs_names(exports, tmp_path):
    def names_after_saving(model, specs=None):
        paddle.jit.save(model, tmp_path / "m", specs)
        return create_predictor(Config(tmp_path)).get_input_names()

    def detect(image, factor):
        return image * factor

    specs = [InputSpec([2]), InputSpec([2], name="scale")]
    assert names_after_saving(detect, specs) == ["image", "scale"]
    assert names_after_saving(paddle.jit.load(tmp_path / "m")) == ["image", "scale"]
    assert names_after_saving(detect, [specs[1]] * 2) == ["x0", "x1"]
    assert names_after_saving(paddle.jit.load(exports / "encoder")) == ["tokens"]


def test_threads_with_a_pool(exports):
    pool, calls = PredictorPool(Config(exports, "classifier"), 2), recorded(exports / "classifier")

    def serve(index):
        for _ in range(10):
            (y,) = predict(pool.retrieve(index), calls[index]["input"]["0"])
            assert_matches(y, calls[index]["output"]["0"], f"thread {index}")

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(serve, range(2)))


def test_the_limit_on_threads_holds_or_warns(exports, python, monkeypatch):
    script = f"""if True:
        from oarlock import inference
        from oarlock.backends.cpu.runtime.threads import thread_count
        config = inference.Config({str(exports)!r}, "classifier")
        for count in (2, 1):
            config.set_cpu_math_library_num_threads(count)
            inference.create_predictor(config)
            print(thread_count())
    """
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    result = python("-c", script)
    assert result.stdout.split() == ["2", "2"]
    assert result.stderr.count("cannot keep to") == 1


def test_a_failed_run_leaves_no_stale_results(exports):
    predictor = create_predictor(Config(exports, "classifier"))
    with pytest.raises(RuntimeError, match="data in 'image'"):
        predictor.run()
    predict(predictor, np.ones([1, 3, 4, 4], "float32"))
    with pytest.raises(ValueError, match=r"for the input 'image', got float64"):
        predict(predictor, np.ones([1, 3, 4, 4]))
    with pytest.raises(RuntimeError, match="data in 'fetch_name_0'"):
        predictor.get_output_handle("fetch_name_0").copy_to_cpu()
    with pytest.raises(RuntimeError, match=r"one of the names \['image'\], got 'x'"):
        predictor.get_input_handle("x")


def test_bad_configs(exports, tmp_path):
    for config, message in [
        (Config(), "a Config with"),
        (Config(exports), "one program in"),
        (Config(exports, "absent"), "absent"),
    ]:
        with pytest.raises(ValueError, match=message):
            create_predictor(config)
    (tmp_path / "m.pdmodel").touch()
    with pytest.raises(NotImplementedError, match="Paddle 2's format"):
        create_predictor(Config(tmp_path / "m.pdmodel", tmp_path / "m.pdiparams"))
    with pytest.raises(NotImplementedError, match="TensorRT"):
        Config().enable_tensorrt_engine(precision_mode=Config.Precision.Half)
    with pytest.warns(UserWarning, match="runs on the CPU"):
        Config().enable_use_gpu(100, 0)
