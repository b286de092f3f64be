"""The measure that real projects' models are judged by."""

import math

import numpy as np
import pytest

from conformance.models.distance import errors

ONES = np.ones((2, 3))


@pytest.mark.parametrize(
    ("ours", "error"),
    [
        ({"a": ONES * 1.01}, 0.01),
        ({"a": ONES * np.nan}, math.inf),
        ({"a": ONES[:1]}, math.inf),
        ({"a": ONES.astype(int)}, math.inf),
        ({}, math.inf),
        ({"a": ONES, "b": ONES}, math.inf),
    ],
)
def test_errors(ours, error):
    assert max(errors({"group": ours}, {"group": {"a": ONES}}).values()) == pytest.approx(error)


def test_an_array_of_zeros_is_measured_against_its_group():
    found = errors({"g": {"a": ONES, "b": ONES * 1e-6}}, {"g": {"a": ONES, "b": ONES * 0}})
    assert found == {("g", "a"): 0, ("g", "b"): pytest.approx(1e-4)}
