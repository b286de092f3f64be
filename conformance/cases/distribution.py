"""`paddle.distribution`. Draws, and what Paddle gets wrong, are in `tests/distribution`."""

import numpy as np

from conformance.language import check, each, integers, normal, tensor, uniform
from conformance.subject import paddle

D = paddle.distribution
values_only = check.using(gradients=False)
FLOATS = each("float32", "float64")


def positive(*shape, **options):
    return uniform(*shape, low=0.5, high=4, **options)


def counts(*shape, **options):
    return integers(*shape, dtype="float32", grad=False, **options)


def ask(family, parameters, names, *value):
    """The properties and methods in `names`. Those that take a value get `value`."""
    built = getattr(D, family)(*parameters)
    members = {name: getattr(built, name) for name in names.split()}
    return [
        (member() if name == "entropy" else member(*value)) if callable(member) else member
        for name, member in members.items()
    ]


def divergence(family, p, q):
    return D.kl_divergence(getattr(D, family)(*p), getattr(D, family)(*q))


def drawn(family, parameters, shape, method="sample"):
    draws = getattr(getattr(D, family)(*parameters), method)(shape)
    return list(draws.shape), str(draws.dtype), draws.stop_gradient


COMMON = "batch_shape event_shape mean variance entropy log_prob prob"
LINE = each([normal(3), positive(3)], [normal(2, 3), positive(3)])
POINTS = each(normal(3), normal(4, 1, 1))
SHARES = each([uniform(3)], [uniform(2, 3, dtype="float64")])
PAIRS = each([positive(3), positive(3)], [positive(2, 3), positive(3)], [1.5, 2.0])

check(ask, "Normal", LINE, f"{COMMON} probs", POINTS)
check(
    ask,
    "Normal",
    each([0, 1], [[0.0, 1.0], 2.0], [np.zeros(2), np.ones((3, 1))]),
    f"{COMMON} probs",
    normal(2, dtype=FLOATS),
)
values_only(
    ask,
    "Normal",
    [normal(3, dtype="complex64"), positive(3)],
    "mean variance entropy",
    normal(3, dtype="complex64"),
)
check(ask, "Laplace", LINE, f"{COMMON} stddev cdf", POINTS)
check(ask, "Laplace", LINE, "icdf", uniform(3))
check(ask, "Cauchy", LINE, "batch_shape entropy log_prob prob cdf", POINTS)
values_only(
    ask, each("Normal", "Laplace", "Cauchy", "Gumbel"), [0.5, 2.0], "entropy log_prob", POINTS
)
check(ask, "Bernoulli", [uniform(3)], "mean variance logits")
check(ask, "Geometric", [uniform(3)], "mean entropy pmf log_pmf cdf", 2)
check(ask, "Cauchy", [0.0, 1.0], each("mean", "variance", "stddev"))
check(ask, "Gumbel", LINE, f"{COMMON} stddev cdf", uniform(3))
check(
    ask, "LogNormal", each([normal(3), uniform(3)], [0.5, 1.0]), f"{COMMON} probs", positive(2, 3)
)
check(
    ask,
    "Uniform",
    each([normal(3), uniform(3, low=3, high=4)], [0, 2], [[0.0, 1.0, -1.0], 2.0]),
    "entropy probs",
    normal(4, 3),
)
values_only(ask, "Uniform", [0.0, 1.0], "log_prob probs", tensor([-1, 0, 0.5, 1, 2]))
check(
    ask,
    "StudentT",
    each([positive(3), normal(2, 1), positive(3)], [3.0, 0.5, 2.0]),
    "batch_shape entropy log_prob prob",
    normal(3),
)
values_only(ask, "StudentT", [tensor([0.5, 1, 1.5, 2, 3]), 1.0, 2.0], "mean variance")
check.using(static=False)(ask, "StudentT", each([-1.0, 0.0, 1.0], [1.0, 0.0, -1.0]), "mean")
check(ask, "Exponential", each([positive(3)], [2.0]), f"{COMMON} cdf icdf", uniform(2, 3))
check(ask, each("Gamma", "Beta"), PAIRS, COMMON, uniform(2, 3))
check(ask, "Chi2", each([positive(3)], [2.0]), COMMON, positive(3))
check.using(static=False)(ask, "Chi2", [0.0], "mean")
check(
    ask,
    "Dirichlet",
    [each(positive(3), positive(2, 3), positive())],
    COMMON,
    tensor([0.2, 0.3, 0.5]),
)
values_only(ask, "Bernoulli", each(SHARES, [0.3]), f"{COMMON} logits probs cdf", counts(3, high=2))
check.using(tolerance=2e-4)(
    ask,
    "ContinuousBernoulli",
    each([tensor([0.1, 0.3, 0.8], FLOATS)], [0.3]),
    f"{COMMON} cdf icdf",
    uniform(3),
)
values_only(
    ask,
    "ContinuousBernoulli",
    [tensor([0.5, 0.4995], "float64")],
    "mean variance log_prob",
    uniform(2),
)
values_only(
    ask,
    "Binomial",
    each([5, uniform(3)], [integers(2, 1, low=4, high=9), uniform(3)], [6, 0.3]),
    COMMON,
    counts(3),
)
check(
    ask, "Poisson", each([positive(3)], [positive(2, 3, dtype="float64")], [2.5]), COMMON, counts(3)
)
values_only(
    ask,
    "Geometric",
    each([uniform(3)], [0.3]),
    "mean stddev entropy pmf log_pmf cdf",
    each(2, counts(3)),
)
values_only(
    ask,
    "Multinomial",
    [5, each(uniform(3), uniform(2, 3))],
    COMMON,
    tensor([2, 0, 3], each("int64", "float32"), grad=False),
)
check(ask, "Multinomial", each([0, uniform(3)], [2.0, uniform(3)], [2, uniform()]), "mean")
check(
    ask,
    "Categorical",
    [each(uniform(4), [0.2, 0.3, 0.1, 0.4])],
    "entropy probs log_prob",
    each(integers(3, high=4), integers(2, 2, high=4)),
)
check(
    ask,
    "Categorical",
    [uniform(2, 4)],
    "entropy probs log_prob",
    each(integers(3, high=4), integers(2, 1, high=4), integers(1, 3, high=4)),
)
check(
    ask,
    "LKJCholesky",
    [3, each(1.0, positive(2))],
    "batch_shape event_shape log_prob",
    uniform(2, 3, 3),
)
check.using(static=False)(
    ask, "LKJCholesky", each([1], [2.5], [2, -1.0], [2, 1.0, "other"]), "batch_shape"
)

check(divergence, each("Normal", "LogNormal", "Laplace", "Cauchy"), LINE, [normal(3), positive(3)])
check(divergence, each("Gamma", "Beta"), PAIRS, [positive(3), positive(3)])
check(
    divergence,
    each("Exponential", "Chi2", "Dirichlet", "Poisson", "Categorical"),
    [positive(2, 3)],
    [positive(2, 3)],
)
check(
    divergence,
    each("Bernoulli", "ContinuousBernoulli"),
    [uniform(3, dtype="float64")],
    [uniform(3, dtype="float64")],
)
values_only(divergence, "Binomial", [4, uniform(3)], [each(4, 6), uniform(3)])
check(lambda x: D.kl_divergence(D.Normal(x, x), D.Laplace(x, x)), positive(2))
check(lambda x: D.kl_divergence(D.Exponential(x), D.Gamma(x, x)), positive(2))
values_only(
    divergence,
    "Normal",
    [normal(3, dtype="complex64"), positive(3)],
    [normal(3, dtype=each("complex64", "float32")), positive(3)],
)

SHAPES = each([], [2], [4, 1])
values_only(
    drawn,
    each("Normal", "Uniform", "LogNormal", "Laplace", "Cauchy", "Gumbel", "Gamma", "Beta"),
    each([1.0, 2.0], [positive(2, 3), positive(2, 3)]),
    SHAPES,
)
values_only(
    drawn,
    each("Normal", "LogNormal", "Laplace", "Cauchy", "Gumbel", "Gamma"),
    [positive(3), positive(3)],
    [2],
    "rsample",
)
values_only(
    drawn,
    each("Exponential", "Chi2", "Bernoulli", "ContinuousBernoulli", "Geometric"),
    each([0.5], SHARES),
    each([], [2]),
)
values_only(
    drawn,
    each("Exponential", "Bernoulli", "ContinuousBernoulli", "Geometric"),
    [uniform(3)],
    [2],
    "rsample",
)
values_only(
    drawn,
    each("Categorical", "Dirichlet", "Poisson"),
    [uniform(2, 3, grad=False)],
    each([2], [4, 1]),
)
values_only(drawn, each("Binomial", "Multinomial"), [5, each(uniform(3), uniform(2, 3))], SHAPES)
values_only(drawn, "StudentT", [positive(3), normal(3), 1.0], SHAPES)
values_only(
    drawn,
    "LKJCholesky",
    [3, each(1.0, positive(2, grad=False)), each("onion", "cvine")],
    each([], [4]),
)


def multivariate(form, loc, root):
    size = root.shape[-1]
    if form == "scale_tril":
        return D.MultivariateNormal(loc, scale_tril=root.tril().abs() + paddle.eye(size))
    matrix = paddle.matmul(root, root, transpose_y=True) + paddle.eye(size)
    return D.MultivariateNormal(loc, **{form: matrix})


def ask_multivariate(form, loc, root, value):
    p = multivariate(form, loc, root)
    shapes = p.batch_shape, p.event_shape, list(p.rsample([5]).shape)
    return shapes, p.mean, p.variance, p.entropy(), p.log_prob(value), p.prob(value)


def multivariate_divergence(form, *tensors):
    return D.kl_divergence(multivariate(form, *tensors[:2]), multivariate(form, *tensors[2:]))


def independent(loc, rank, value):
    p = D.Independent(D.Normal(loc, loc.exp()), rank)
    return p.batch_shape, p.event_shape, p.mean, p.variance, p.entropy(), p.log_prob(value)


FORMS = each("covariance_matrix", "scale_tril")
values_only(ask_multivariate, "precision_matrix", normal(3), normal(2, 3, 3), normal(4, 1, 3))
check(
    ask_multivariate,
    FORMS,
    each(normal(3), normal(2, 3)),
    each(normal(3, 3), normal(2, 3, 3)),
    normal(4, 1, 3),
)
check(multivariate_divergence, FORMS, normal(2, 3), normal(2, 3, 3), normal(2, 3), normal(2, 3, 3))
check(lambda loc: D.MultivariateNormal(loc), normal(3))
check(independent, normal(2, 3), each(0, 1, 2, 3), normal(4, 2, 3))


def make(name, *arguments):
    """A transform. An argument that is a name, or a list of names, becomes transforms too."""

    def built(x):
        if isinstance(x, str):
            return make(x)
        return [built(item) for item in x] if isinstance(x, list) else x

    return getattr(D, f"{name}Transform")(*map(built, arguments))


def there_and_back(recipe, x):
    transform = make(*recipe)
    y = transform(x)
    shapes = transform.forward_shape(tuple(x.shape)), transform.inverse_shape(tuple(y.shape))
    return y, transform.inverse(y), [list(shape) for shape in shapes]


def stretches(recipe, x):
    transform = make(*recipe)
    return transform.forward_log_det_jacobian(x), transform.inverse_log_det_jacobian(transform(x))


def transformed(recipe, loc, x):
    transform = make(*recipe)
    p = D.TransformedDistribution(D.Normal(loc, loc.exp()), [transform])
    return (
        list(p.batch_shape),
        list(p.event_shape),
        list(p.rsample([2]).shape),
        p.log_prob(transform(x)),
    )


BIJECTIONS = each(
    *[[name] for name in ("Exp", "Sigmoid", "Tanh", "StickBreaking")],
    ["Affine", normal(3), normal(3)],
    ["Power", positive(3)],
    ["Reshape", (2, 3), (6,)],
    ["Independent", "Exp", 1],
    ["Chain", ["Tanh", "Exp"]],
    ["Chain", ["Tanh", "StickBreaking"]],
    ["Stack", ["Exp", "Tanh"]],
    ["Stack", ["Exp", "Tanh", "Sigmoid"], 1],
)
check(there_and_back, each(BIJECTIONS, ["Abs"], ["Softmax"]), uniform(2, 3))
check(stretches, each(BIJECTIONS, ["Abs"], ["Softmax"]), uniform(2, 3))
check(transformed, each(*BIJECTIONS.choices[:-2]), normal(2, 3), uniform(2, 3))
check(
    there_and_back,
    each(
        ["Affine", 0.0, 1.0],
        ["Power", 2],
        ["Reshape", (2,), (3,)],
        ["Independent", "Exp", 0],
        ["Independent", "Exp", 3],
        ["Stack", ["Exp"]],
        ["Stack", []],
        ["Chain", [1]],
    ),
    uniform(2, 3),
)
check(lambda x: D.ExpTransform()(D.TanhTransform())(x), normal(3))
check(lambda x: D.ExpTransform()(D.Normal(0.0, 1.0)).log_prob(x), positive(3))
check(lambda x: D.AbsTransform().inverse_log_det_jacobian(x), positive(3))
