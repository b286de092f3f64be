"""Sizes at which 32 bits overflow and float32 sums drift. The simulator takes small ones."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.nn import functional as F

pytestmark = pytest.mark.usefixtures("on_gpu")


@pytest.fixture
def size(request):
    """Chooses between a size for a GPU and one for the simulator."""
    yield lambda real, simulated: real if request.config.option.gpu == "real" else simulated
    paddle.device.empty_cache()  # Other workers share the GPU.


def test_more_elements_than_an_int_counts(size):
    rows, columns = size(2**16 + 1, 65), size(2**15, 128)
    if paddle.device.cuda.get_device_properties().total_memory < 16 * rows * columns:
        pytest.skip("the GPU has too little memory")
    x = paddle.ones([rows, columns], "float16")
    x[-1, -3] = 2
    x = x + x
    assert x.argmax().item() == rows * columns - 3
    assert x.max(1)[-2:].tolist() == [2, 4]
    assert x.max(0)[-4:].tolist() == [2, 4, 2, 2]
    assert x[paddle.to_tensor([rows - 1, 0])][:, -3].tolist() == [4, 2]
    assert x.T.contiguous()[-3, -2:].tolist() == [2, 4]
    assert F.softmax(x)[-2:].argmax(1).tolist() == [0, columns - 3]


def test_the_statistics_of_a_resnets_first_layer(size):
    shape = [size(256, 2), size(112, 8), size(112, 8), 64]
    # Each channel alternates between two values, which are two deviations apart.
    line = np.float32([[0.3], [2.3]] * (shape[2] // 2)) + np.arange(64, dtype="float32")
    x = paddle.to_tensor(line).expand(shape).contiguous()
    norm = paddle.nn.BatchNorm2D(64, momentum=0, data_format="NHWC")
    y = norm(x)
    np.testing.assert_allclose(norm._mean.numpy(), line.mean(0, "float64"), 1e-5)
    np.testing.assert_allclose(norm._variance.numpy(), 1, 1e-4)
    np.testing.assert_allclose(y[-1, -1, -2:, -1].numpy(), [-1, 1], 1e-3)
    np.testing.assert_allclose(x.mean([0, 1, 2]).numpy(), line.mean(0, "float64"), 1e-5)


def test_a_large_vocabulary_and_a_very_common_word(size):
    words, tokens = size(250_000, 500), size(32_768, 256)
    table = paddle.nn.Embedding(words, 8)
    table(paddle.full([tokens], words - 1, "int64")).sum().backward()
    assert table.weight.grad[-2:, 0].tolist() == [0, tokens]
    loss = F.cross_entropy(paddle.full([16, words], 0.1), paddle.full([16], words - 1, "int64"))
    np.testing.assert_allclose(loss.item(), np.log(words), 1e-6)
