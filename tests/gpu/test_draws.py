"""Random numbers on the GPU."""

import numpy as np
import pytest
from scipy import stats

import oarlock as paddle
from oarlock.backends import devices
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.philox import STREAM
from oarlock.backends.cuda.runtime.walk import Walk
from oarlock.distributed.fleet.utils import recompute
from oarlock.foundation.dtypes import BFLOAT16, FLOAT32, INT64
from oarlock.nn import functional as F
from tests.gpu.kernel_calls import assert_identical
from tests.gpu.kernel_pairs import normal
from tests.ops.harness import channels_last

pytestmark = pytest.mark.usefixtures("on_gpu")

COUNT = 20_000
LEAST_P_VALUE = 1e-3


@pytest.fixture(autouse=True)
def seeded():
    paddle.seed(0)


def test_the_generator_gives_philoxs_published_answers():
    body = """
    Stream zeros = {0, 0, 0}, ones = {~0ULL, ~0ULL, ~0ULL};
    ((Vector<uint64, 2>*)out)[0] = zeros.bits(), ((Vector<uint64, 2>*)out)[1] = ones.bits();
    """
    out = empty((4,), INT64)
    Walk("answers", "at place, int64* out", body, STREAM)((), (), out)
    words = " ".join(f"{word:08x}" for word in devices.on_host(out).view(np.uint32))
    assert words == "6627e8d5 e169c58d bc57ac4c 9b00dbd8 408f276d 41c83b0e a20bc7c6 6d5451fd"


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda: paddle.uniform([COUNT], min=-2, max=3), stats.uniform(-2, 5)),
        (lambda: paddle.randn([COUNT]), stats.norm()),
        (lambda: paddle.randn([COUNT], "float64"), stats.norm()),
        (lambda: paddle.standard_gamma(paddle.full([COUNT], 0.3)), stats.gamma(0.3)),
        (lambda: paddle.standard_gamma(paddle.full([COUNT], 7.0)), stats.gamma(7)),
    ],
)
def test_continuous_laws(draw, law):
    values = draw().numpy()
    assert stats.kstest(values, law.cdf).pvalue > LEAST_P_VALUE
    assert stats.spearmanr(values[1:], values[:-1]).pvalue > LEAST_P_VALUE


def binomial(trials, chance):
    return paddle.binomial(
        paddle.full([COUNT], trials, "float64"), paddle.full([COUNT], chance, "float64")
    )


CHANCES = [0.1, 0, 0.6, 0.3, 0]
CATEGORIES = stats.rv_discrete(values=(range(5), CHANCES))


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda: paddle.randint(-3, 8, [COUNT]), stats.randint(-3, 8)),
        (lambda: paddle.poisson(paddle.full([COUNT], 2.5)), stats.poisson(2.5)),
        (lambda: paddle.poisson(paddle.full([COUNT], 20.0)), stats.poisson(20)),
        (lambda: paddle.poisson(paddle.full([COUNT], 1e4)), stats.poisson(1e4)),
        (lambda: binomial(9, 0.3), stats.binom(9, 0.3)),
        (lambda: binomial(5000, 0.01), stats.binom(5000, 0.01)),
        (lambda: paddle.multinomial(paddle.to_tensor(CHANCES), COUNT, True), CATEGORIES),
        (lambda: paddle.multinomial(paddle.to_tensor([CHANCES] * COUNT), 2)[:, 0], CATEGORIES),
    ],
)
def test_discrete_laws(draw, law):
    values = draw().numpy()
    assert law.pmf(values).all()
    # Spread evenly over its own step of the distribution function, each draw is uniform.
    spread = law.cdf(values) - law.pmf(values) * np.random.default_rng(0).random(COUNT)
    assert stats.kstest(spread, "uniform").pvalue > LEAST_P_VALUE


def test_the_ends_of_ranges():
    assert paddle.rand([COUNT], "bfloat16").astype("float32").max() < 1
    assert (
        sorted(paddle.randperm(500).tolist()) == list(range(500)) != paddle.randperm(500).tolist()
    )
    assert set(binomial(100, 1.0).tolist()) == {100} and set(binomial(100, 0.0).tolist()) == {0}
    huge = paddle.poisson(paddle.full([50], 2.0**62, "float64")).numpy()
    np.testing.assert_allclose(huge, 2.0**62, 1e-8)


def test_a_saved_state_repeats_the_draws():
    def draws():
        return paddle.randn([5]).tolist(), F.dropout(paddle.ones([40])).tolist()

    state = paddle.get_rng_state()
    first, second = draws(), draws()
    paddle.set_rng_state(state)
    assert first == draws() != second


@pytest.mark.parametrize("dtype", [FLOAT32, BFLOAT16], ids=str)
def test_dropout_keeps_what_the_cpu_keeps(dtype):
    x, seed = normal((2, 16, 6, 7), dtype), np.array([5, -(2**40) - 7, 2**31 + 11])
    for laid_out in (x, channels_last(x), x[..., 1:]):
        assert_identical("drop", laid_out, seed, 0.4, 1 / 0.6)


def test_a_seed_gives_both_devices_one_mask():
    masks = []
    for x in (paddle.ones([200]), paddle.ones([200]).cpu()):
        paddle.seed(1)
        masks.append(F.dropout(x).tolist())
    assert masks[0] == masks[1]


def test_recompute_replays_the_draws():
    x = paddle.ones([200])
    x.stop_gradient = False
    y = recompute(lambda x: F.dropout(x) * paddle.rand([200]), x)
    y.sum().backward()
    assert x.grad.tolist() == y.tolist()


def test_draws_do_not_wait(counting):
    x = paddle.ones([200])
    with counting() as counts:
        F.dropout(x * paddle.randn([200]))
    assert counts["synchronizations"] == counts["uploads"] == counts["downloads"] == 0
