"""Functions made of ops: their gradients, edge points, twins and random draws."""

import inspect

import numpy as np
import pytest

import oarlock as paddle
from oarlock.tensor.binding import MEMBERS

INDEX = paddle.to_tensor([2, 0, 2])
FUNCTIONS = {
    "prod": lambda x: x.prod(1),
    "cumprod": lambda x: x.cumprod(1),
    "std": lambda x: x.std(0),
    "logsumexp": lambda x: x.logsumexp(1),
    "norm": lambda x: x.norm(3, 1) + x.norm(),
    "topk": lambda x: x.topk(2, 0).values,
    "tile": lambda x: x.tile([2, 1, 2]),
    "roll": lambda x: x.roll(2).flip(0),
    "split": lambda x: paddle.stack(x[:, 1:].split(2, 1)),
    "gather": lambda x: x.gather(INDEX, 1),
    "scatter": lambda x: x.scatter(INDEX, x * x) + x.scatter(INDEX, x, overwrite=False),
    "diag": lambda x: paddle.diag(x.diagonal(1), -1).tril(),
    "matmul": lambda x: x[:, 0] @ x @ x[0],
    "meshgrid": lambda x: paddle.add_n(paddle.meshgrid(x[0], x[:, 1])),
    "masked": lambda x: x.masked_fill(x > 0.5, x[0, 1]).masked_select(x < 0.9),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_and_second_derivatives(name):
    data, direction = np.random.default_rng(0).normal(size=(2, 3, 5))
    data[1, 2] = 0  # Products must be right without dividing by their factors.

    def value_and_slope(step):
        x = paddle.to_tensor(data + step * direction, stop_gradient=False)
        value = FUNCTIONS[name](x).sin().sum()
        return x, value, (paddle.grad(value, x, create_graph=True)[0] * direction).sum()

    x, _, slope = value_and_slope(0)
    curvature = (paddle.grad(slope, x)[0] * direction).sum()
    ahead, behind = (np.array([y.item() for y in value_and_slope(h)[1:]]) for h in (1e-6, -1e-6))
    assert [slope.item(), curvature.item()] == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)


@pytest.mark.parametrize(
    ("function", "at", "expected"),
    [
        (paddle.prod, [0.0, 2, 3], [6, 0, 0]),
        (paddle.std, [1.0, 1], [0, 0]),
        (lambda x: paddle.atan2(x[0], x[1]), [0.0, 0], [0, 0]),
        (lambda x: x[0] ** x[1], [0.0, 0], [0, 0]),
    ],
)
def test_gradients_at_edge_points(function, at, expected):
    x = paddle.to_tensor(at, stop_gradient=False)
    function(x).backward()
    assert x.grad.tolist() == expected


def test_values_at_edge_points():
    inf = paddle.to_tensor([np.inf])
    assert (-inf).logsumexp().item() == -np.inf
    assert inf.clip(0).item() == np.inf
    assert not paddle.allclose(paddle.ones([1]), inf)
    assert paddle.to_tensor([1, np.nan, 3]).argmax().item() == 1
    with pytest.raises(ValueError, match="not negative"):
        paddle.to_tensor([2]) ** -1
    with pytest.raises(ValueError, match="not zero"):
        paddle.to_tensor([2]) // 0


def test_long_half_means_do_not_overflow():
    x = paddle.full([100_000], 8, "float16", requires_grad=True)
    mean = x.mean()
    (mean * 1000).backward()
    assert (mean.item(), mean.dtype) == (8, paddle.float16)
    assert x.grad[0].item() == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("add", (2,)),
        ("subtract", (2,)),
        ("divide", (2,)),
        ("pow", (3,)),
        ("scale", (2, 1)),
        ("clip", (0, 1)),
        ("cumsum", (1,)),
        ("tril", ()),
        ("masked_fill", (paddle.to_tensor([True, False]), 7)),
        ("scatter", (paddle.to_tensor([1]), paddle.ones([1, 2]))),
        ("reshape", (4, 1)),
        ("flatten", ()),
        ("unsqueeze", (0,)),
        ("transpose", ([1, 0],)),
    ],
)
def test_twins_equal_their_functions(name, arguments):
    outcomes = []
    for spelling in (name, f"{name}_"):
        x = paddle.to_tensor([[0.5, -1], [2, 0.25]], stop_gradient=False)
        target = x.clone()
        result = getattr(target, spelling)(*arguments)
        assert (result is target) == (spelling != name)
        result.square().sum().backward()
        outcomes.append((result.tolist(), x.grad.tolist()))
    assert outcomes[0] == outcomes[1]


def test_out_and_dim_keywords():
    out = paddle.zeros([2])
    assert paddle.sum(paddle.ones([2, 3]), dim=1, out=out) is out
    assert out.tolist() == [3, 3]
    with pytest.raises(TypeError):
        paddle.zeros([2], colour="red")


def test_repeats_can_be_written_one_by_one():
    for x in (paddle.ones([1, 1]).expand([2, 2]), paddle.ones([1, 1]).tile([2, 2])):
        x[0, 0] = 5
        assert x.tolist() == [[5, 1], [1, 1]]


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (paddle.rand, 0.5, 12**-0.5),
        (paddle.randn, 0, 1),
        (lambda shape: paddle.uniform(shape, min=-3, max=1), -1, 4 * 12**-0.5),
        (lambda shape: paddle.normal(2, 0.5, shape), 2, 0.5),
        (lambda shape: paddle.randint(2, shape=shape), 0.5, 0.5),
        (lambda shape: paddle.bernoulli(paddle.full(shape, 0.1)), 0.1, 0.3),
    ],
)
def test_distributions(draw, mean, deviation):
    paddle.seed(1)
    values = draw([40_000]).numpy()
    assert (values.mean(), values.std()) == pytest.approx((mean, deviation), abs=0.03)


def test_random_state_and_bounds():
    paddle.seed(1)
    state = paddle.get_rng_state()
    order = paddle.randperm(50).tolist()
    paddle.set_rng_state(state)
    assert paddle.randperm(50).tolist() == order != sorted(order) == list(range(50))
    assert paddle.rand([10_000], "bfloat16").max().item() < 1
    assert paddle.uniform([3], seed=5).tolist() == paddle.uniform([3], seed=5).tolist()


def test_public_names_are_documented_and_no_module_leaks():
    exported = {name: getattr(paddle, name) for name in paddle.tensor.__all__}
    assert not any(map(inspect.ismodule, exported.values()))
    public = {name: v for name, v in (exported | MEMBERS).items() if not name.startswith("_")}
    assert [name for name, value in public.items() if not value.__doc__] == ["newaxis"]


@pytest.mark.parametrize("name", ["zeros", "full", "eye", "randn", "randperm"])
def test_signatures_list_the_placement_keywords(name):
    parameters = list(inspect.signature(getattr(paddle, name)).parameters)
    assert parameters[-4:] == ["out", "device", "requires_grad", "pin_memory"]


def test_an_axis_under_both_of_its_names():
    with pytest.raises(TypeError, match="sum: needs one of 'axis' and 'dim'"):
        paddle.ones([2, 2]).sum(axis=0, dim=1)
