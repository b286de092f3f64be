"""The recordings of real Paddle, with each case's tensors on the GPU and the CPU as the default.

So whatever a function makes for itself must follow its inputs. For the GPU as the default device,
run `tests/conformance/test_recordings.py` with `--gpu`.
"""

import pytest

from conformance import comparing
from conformance.language import cases_of, topics
from conformance.running import run
from oarlock.backends import devices


def on_the_gpu():
    return devices.using(devices.Device.GPU)


@pytest.mark.parametrize("topic", topics())
def test_outcomes_are_paddles(topic):
    recording = comparing.read_recording(topic)
    faults = []
    for case in cases_of(topic):
        if not case.options.slow and (recorded := recording[comparing.key_of(case)]) is not None:
            outcome = run(case, placing=on_the_gpu)
            if fault := comparing.disagreement_with_digest(case, outcome, recorded):
                faults.append(f"{case.name}: {fault}")
    assert not faults, "\n".join(faults)
