"""Runs the programs in examples/ by the commands in their docstrings."""

import ast
import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def figures(python):
    """Runs an example, and gives the number that ends each line of its output."""

    def figures(name):
        *_, command = ast.get_docstring(ast.parse((EXAMPLES / name).read_text())).splitlines()
        *words, script = command.split()
        output = python("-m", *words, EXAMPLES.parent / script).stdout
        return [float(number) for number in re.findall(r"\d+\.\d+$", output, re.MULTILINE)]

    return figures


@pytest.mark.parametrize("name", ["classifier.py", "sequences.py"])
def test_a_model_learns(name, figures):
    assert figures(name)[-1] > 0.95


def test_the_ranks_fit_the_same_curve(figures):
    first, second = figures("data_parallel.py")
    assert first == second < 0.02


def test_the_exported_models_match(figures):
    assert figures("deploy.py") == pytest.approx([0, 0], abs=1e-5)
