"""A short seeded run of the fuzzer."""

import json
import os
from pathlib import Path


def test_damaged_files_load_or_are_refused_in_words(python):
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parents[2])])
    result = python("-m", "tests.serialization.fuzzing", 0, 600, PYTHONPATH=path)
    outcomes = json.loads(result.stdout)
    kinds = {outcome.split()[0] for outcome in outcomes}
    assert len(kinds) == 5 and outcomes["checkpoint refused"] > 100
    assert outcomes["checkpoint read"] > 10
