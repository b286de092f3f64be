"""What the differential cases cannot reach: open sizes, and deliberate differences."""

import numpy as np
import pytest

import oarlock
from oarlock import nn
from oarlock.jit import load, save, to_static
from oarlock.static import InputSpec
from oarlock.utils import flatten


def assert_same(actual, expected):
    for x, y in zip(flatten(actual), flatten(expected), strict=True):
        np.testing.assert_allclose(x.numpy(), y.numpy(), 1e-4, 1e-5)


def results_and_gradients(function, layer, *inputs):
    results = flatten(function(*inputs))
    total = sum(x.sin().sum() for x in results if not x.stop_gradient)
    return results, oarlock.grad(total, layer.parameters(), allow_unused=False)


class Program(nn.Layer):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.LayerList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def lengths_of(x):
    return (x[:, :, 0] > -0.5).astype("int64").sum(1)


def search(x, cell, embedding, output):
    decoder = nn.BeamSearchDecoder(cell, 0, 1, 2, embedding, output)
    ids, states = nn.dynamic_decode(decoder, x.sum(1), max_step_num=3)
    return ids, states.log_probs


def translate(x, model):
    return model(x, x, tgt_mask=model.generate_square_subsequent_mask(x.shape[1]))


PROGRAMS = {
    "lstm": lambda: Program(lambda x, f: f(x, None, lengths_of(x)), nn.LSTM(4, 3, 2, "bidirect")),
    "gru": lambda: Program(lambda x, f: f(x), nn.GRU(4, 3)),
    "cells": lambda: Program(
        lambda x, f: f(x, None, lengths_of(x)), nn.RNN(nn.LSTMCell(4, 3), True)
    ),
    "search": lambda: Program(search, nn.GRUCell(2, 4), nn.Embedding(5, 2), nn.Linear(4, 5)),
    "transformer": lambda: Program(translate, nn.Transformer(4, 2, 1, 1, 4, 0.0)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_one_graph_serves_any_batch_and_length(name, tmp_path):
    oarlock.seed(0)
    model, spec = PROGRAMS[name](), [InputSpec([None, None, 4])]
    converted = to_static(model.forward, input_spec=spec, full_graph=True)
    save(model, tmp_path / name, spec)
    loaded = load(tmp_path / name)
    for shape in ([2, 3, 4], [3, 5, 4], [1, 1, 4]):
        x = oarlock.randn(shape)
        expected = results_and_gradients(model, model, x)
        assert_same(results_and_gradients(converted, model, x), expected)
        assert_same(loaded(x), expected[0])
    assert converted.retrace_reasons == []


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "make_cell",
    [lambda: nn.GRUCell(8, 128), lambda: nn.LSTMCell(8, 128, proj_size=64)],
    ids=["gru", "lstm"],
)
def test_a_whole_sequence_equals_its_steps_in_generated_kernels(make_cell, reverse):
    oarlock.seed(0)
    layer, x, calls = nn.RNN(make_cell(), reverse), oarlock.randn([16, 3, 8]), []
    fused = results_and_gradients(layer, layer, x)
    layer.cell.register_forward_post_hook(lambda *_: calls.append(1))
    assert_same(fused, results_and_gradients(layer, layer, x))
    assert len(calls) == 3


def test_padding_never_reaches_an_lstm():
    oarlock.seed(0)
    lstm, x = nn.LSTM(2, 4, 2, "bidirect", proj_size=3), oarlock.randn([1, 2, 2])
    padded = oarlock.concat([x, oarlock.full([1, 2, 2], float("nan"))], 1)
    outputs, states = lstm(padded, sequence_length=oarlock.to_tensor([2]))
    assert_same((outputs[:, :2], states), lstm(x))
    assert not outputs[:, 2:].any()


def test_dropout_acts_between_recurrent_layers_only():
    x, alone, stacked = (
        oarlock.randn([2, 3, 2]),
        nn.GRU(2, 4, dropout=1.0),
        nn.GRU(2, 4, 2, dropout=1.0),
    )
    assert_same(alone(x), alone.eval()(x))
    assert_same(stacked(x)[0], stacked[1](oarlock.zeros([2, 3, 4]))[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x: (x[:, :, :1],), r"GRU: needs inputs of shape \[batch, steps, 2\]"),
        (lambda x: (x, oarlock.zeros([1, 3, 4])), r"initial states of shapes \[\[1, 2, 4\]\]"),
        (lambda x: (x, None, oarlock.to_tensor([1])), r"sequence lengths of shape \[2\]"),
    ],
)
def test_a_recurrent_layer_checks_its_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        nn.GRU(2, 4)(*arguments(oarlock.ones([2, 3, 2])))
