"""Training resumes from files that real Paddle wrote. `make conformance` goes both ways."""

from pathlib import Path

import pytest

from conformance import resuming

ENTRIES = {
    f"{path.parent.name} {name}": (resuming.CASES[name], entry)
    for path in sorted(Path(__file__).parent.glob("fixtures/*/resuming.npz"))
    for name, entry in resuming.read_bundle(path).items()
}


@pytest.mark.parametrize("name", ENTRIES)
def test_the_next_steps_are_paddles(name):
    case, entry = ENTRIES[name]
    resuming.resume(case, entry)
    if not case.frozen:
        resuming.resume(case, entry, same_names=False)


@pytest.mark.parametrize("name", resuming.CASES)
def test_our_own_files_resume_under_other_names(name):
    case = resuming.CASES[name]
    resuming.resume(case, resuming.start(case), same_names=False)
