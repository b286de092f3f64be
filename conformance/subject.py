"""The framework under test, as `paddle`: Oarlock, or real Paddle in the recording process."""

import importlib
import os

SUBJECT_VARIABLE = "CONFORMANCE_SUBJECT"

paddle = importlib.import_module(os.environ.get(SUBJECT_VARIABLE, "oarlock"))
nn = paddle.nn
F = nn.functional
