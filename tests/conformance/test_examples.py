"""The harness for docstring examples notices what it should."""

import sys

import numpy as np
import pytest

from conformance.examples.__main__ import Side
from conformance.examples.collecting import Example, examples_in
from conformance.examples.judging import Verdict, judge
from conformance.examples.observing import Observation, Value, observe

DOCSTRING = """
    .. code-block:: python

        >>> for i in range(2):
        ...     print(i)
        0
        ...
        >>> # paddle.enable_static()

    .. code-block:: python

        >>> # doctest: +REQUIRES(env:GPU)
        >>> x = 1
"""


def seen(elements, dtype="float32"):
    array = np.asarray(elements, dtype)
    return Observation({"x": Value(dtype, array.shape, array.ravel())})


def test_each_code_block_is_an_example():
    loop, on_gpu = examples_in("paddle.f", DOCSTRING)
    assert loop.source == "for i in range(2):\n    print(i)\n# paddle.enable_static()\n"
    assert (loop.excuse, on_gpu.excuse) == (None, "an accelerator")


def test_values_that_are_overwritten_or_only_printed_are_noted(tmp_path):
    source = "import oarlock as p\nx = p.ones([2])\nx = x * 3\nprint('sum', x.sum())\nx.add_(x)\n"
    values = observe(source, tmp_path / "example.py").values
    assert {label: value.elements.tolist() for label, value in values.items()} == {
        "line 2: x": [1, 1],
        "line 3: x": [3, 3],
        "line 4: print[1]": [6],
        "line 5": [6, 6],
        "x": [6, 6],
    }


@pytest.mark.parametrize(
    "ours",
    [seen([1, 2.001]), seen([1, 2], "float64"), seen([[1, 2]]), Observation({}), seen([1, np.nan])],
)
def test_any_difference_in_a_steady_value_disagrees(ours):
    assert judge(ours, seen([1, 2]), [seen([1, 2])])[0] is Verdict.DIFFERS


def test_a_random_value_keeps_only_its_dtype_and_shape():
    theirs, repeats = seen([1, 2]), [seen([3, 4])]
    assert judge(seen([5, 6]), theirs, repeats)[0] is Verdict.RANDOM
    assert judge(seen([5, 6, 7]), theirs, repeats)[0] is Verdict.DIFFERS
    assert judge(seen([5, 6], "int64"), theirs, repeats)[0] is Verdict.DIFFERS


def test_a_child_shares_draws_and_cannot_open_a_socket(tmp_path):
    sources = [
        "import os\nos._exit(3)",
        "import socket\nsocket.socket().bind(('127.0.0.1', 0))",
        "import paddle\ny = paddle.nn.Linear(3, 3)(paddle.rand([3]))\nown = paddle.randperm(20)",
    ]
    crash, listening, drawing = examples = [Example("f", 1, source, None) for source in sources]
    side = Side("oarlock", sys.executable, tmp_path)
    side.run(examples, seeds=(0, 1))
    assert side.read(crash).error == "ended with status 3"
    assert "may not use the network" in side.read(listening).error
    first, second = (side.read(drawing, seed).values for seed in (0, 1))
    assert first["y"].elements.tolist() == second["y"].elements.tolist()
    assert first["own"].elements.tolist() != second["own"].elements.tolist()
