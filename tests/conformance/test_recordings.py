"""Oarlock against the committed recordings of real Paddle. See conformance/README.md."""

import pytest

from conformance import comparing
from conformance.language import cases_of, topics
from conformance.running import run


@pytest.mark.parametrize("topic", topics())
def test_outcomes_are_paddles(topic):
    recording = comparing.read_recording(topic)
    cases = {comparing.key_of(case): case for case in cases_of(topic) if not case.options.slow}
    assert list(cases) == list(recording), "the cases have changed: record them again"
    faults = [
        f"{case.name}: {fault}"
        for key, case in cases.items()
        if recording[key] is not None
        and (fault := comparing.disagreement_with_digest(case, run(case), recording[key]))
    ]
    assert not faults, "\n".join(faults)


def test_a_small_error_in_one_element_is_noticed():
    case = cases_of("basics")[0]
    recorded = comparing.read_recording("basics")[comparing.key_of(case)]
    for part in ("results", "gradients"):
        outcome = run(case)
        next(iter(getattr(outcome, part).values())).values.flat[0] += 0.01
        assert comparing.disagreement_with_digest(case, outcome, recorded) is not None
        assert comparing.disagreement(case, outcome, run(case)) is not None
