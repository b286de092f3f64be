"""Adam on sparse embeddings. Paddle's bias correction is a step late there, so NumPy judges."""

import numpy as np
import pytest

import oarlock as paddle

BATCHES = [[0, 1], [1, 2, 2], [], [0]]
START = np.random.default_rng(0).standard_normal((4, 3))


def trained(kind, sparse, convert=lambda layer: layer, **options):
    table = paddle.nn.Embedding(4, 3, sparse=sparse)
    table.weight.set_value(START.astype("float32"))
    optimizer = getattr(paddle.optimizer, kind)(0.1, parameters=table.parameters(), **options)
    look_up = convert(table)
    for ids in BATCHES:
        look_up(paddle.to_tensor(ids, "int64")).square().sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return table.weight.numpy()


@pytest.mark.parametrize(
    ("kind", "decay", "convert"),
    [("Adam", 0.0, lambda layer: layer), ("AdamW", 0.5, paddle.jit.to_static)],
)
def test_unused_rows_take_no_step(kind, decay, convert):
    weight, first, second = START.copy(), np.zeros((4, 3)), np.zeros((4, 3))
    for step, ids in enumerate(BATCHES, 1):
        gradient = {row: 2 * weight[row] * ids.count(row) for row in ids}
        weight *= 1 - 0.1 * decay
        for row, slope in gradient.items():
            first[row] = 0.9 * first[row] + 0.1 * slope
            second[row] = 0.999 * second[row] + 0.001 * slope**2
            spread = np.sqrt(second[row] / (1 - 0.999**step))
            weight[row] -= 0.1 * first[row] / (1 - 0.9**step) / (spread + 1e-8)
    actual = trained(kind, True, convert, lazy_mode=True, weight_decay=decay)
    np.testing.assert_allclose(actual, weight, atol=1e-5)


@pytest.mark.parametrize(("sparse", "lazy_mode"), [(True, False), (False, True)])
def test_it_takes_both_options(sparse, lazy_mode):
    actual = trained("Adam", sparse, lazy_mode=lazy_mode)
    np.testing.assert_array_equal(actual, trained("Adam", False))
