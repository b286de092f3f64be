import numpy as np

from tests.ops.samples import Row, real


def by_group(x, groups, axis):
    return np.moveaxis(x, axis, 1).reshape(len(x), groups, x.size // len(x) // groups)


def from_groups(grouped, like, axis):
    return np.moveaxis(grouped.reshape(np.moveaxis(like, axis, 1).shape), 1, axis)


def along(vector, default, x, axis):
    return default if vector is None else vector.reshape(-1, *[1] * (x.ndim - axis - 1))


def group_norm(x, weight, bias, groups, axis, epsilon):
    rows = by_group(x, groups, axis)
    mean, scale = rows.mean(2, keepdims=True), (rows.var(2, keepdims=True) + epsilon) ** -0.5
    unit = from_groups((rows - mean) * scale, x, axis)
    return unit * along(weight, 1, x, axis) + along(bias, 0, x, axis), mean, scale


def group_norm_grad(upstream, x, weight, centre, scale, axis):
    """Through each group's whole Jacobian."""
    groups, others = centre.shape[1], tuple(a for a in range(x.ndim) if a != axis)
    unit = (by_group(x, groups, axis) - centre) * scale
    width = unit.shape[2]
    jacobians = np.eye(width) - (1 + unit[..., :, None] * unit[..., None, :]) / width
    grad = by_group(upstream * along(weight, 1, x, axis), groups, axis)
    x_grad = from_groups(scale * np.einsum("ngij,ngi->ngj", jacobians, grad), x, axis)
    return x_grad, (upstream * from_groups(unit, x, axis)).sum(others), upstream.sum(others)


def with_statistics(x, weight, groups, axis):
    return real(*x.shape), x, weight, *group_norm(x, None, None, groups, axis, 0.1)[1:], axis


ROWS = [
    Row(
        "group_norm",
        group_norm,
        (real(2, 4, 3), real(4), real(4), 2, 1, 1e-5),
        (real(2, 2, 3, 2), None, real(2), 2, 3, 0.1),
        (real(3, 4), real(4), None, 1, 1, 0.1),
    ),
    Row(
        "group_norm_grad",
        group_norm_grad,
        with_statistics(real(2, 4, 3), real(4), 2, 1),
        with_statistics(real(2, 2, 3, 2), None, 1, 3),
    ),
]
