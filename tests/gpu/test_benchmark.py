"""Oarlock's side of `python -m benchmarks.gpu`, at tiny sizes. Nothing here judges a time."""

import os
import re
import sys

import pytest

TINY = ["--batch", 2, "--size", 8, "--depth", 18, "--warm-up", 1, "--rounds", 1, "--steps", 1]


@pytest.mark.simulated  # On hardware the whole benchmark runs instead.
def test_the_benchmark_reports_and_survives_a_failed_compiler(python, pytestconfig):
    path = os.pathsep.join([str(pytestconfig.rootpath), os.environ["PYTHONPATH"]])
    peers = ["--peers", "compile", "--torch", sys.executable]
    text = python("-m", "benchmarks.gpu", *TINY, *peers, PYTHONPATH=path).stdout
    assert "torch.compile is left out" in text
    assert re.search(r"Oarlock, to_static +\W +\d", text)
    assert re.search(r"Oarlock, plain layers.* 1\.15: (NOT )?met", text)
    assert text.endswith("The results agree.\n")
