"""The names check, against the recording of Paddle's names. See docs/conformance.md."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

import oarlock
from conformance.names import signatures, verdicts
from conformance.names.inventory import NO_HOME, Name
from oarlock.foundation.left_out import SPARSE

ROOT = Path(__file__).parents[2]


def test_the_page_of_missing_names_is_current_and_the_reference_builds(python, tmp_path):
    path = os.pathsep.join([str(ROOT / "src"), str(ROOT)])
    python("-m", "conformance.names", "--reference", "pages", PYTHONPATH=path)
    page = (tmp_path / "pages" / "paddle.utils.md").read_text(encoding="utf-8")
    assert f"`try_import(module_name, err_msg=None)`\n\n{oarlock.utils.try_import.__doc__}" in page


def paddles(x, axes=[0], scale=1.0): ...  # noqa: B006


def equivalent(x, axes=(0,), scale=1, *, more=None):
    """Documented."""


def other_default(x, axes=(0,), scale=2):
    """Documented."""


def other_kind(x, axes=(0,), *, scale=1):
    """Documented."""


def needs_more(x, axes=(0,), scale=1, *, more):
    """Documented."""


def refusing(x, axes=(0,), scale=1):
    """Documented."""
    raise NotImplementedError


@dataclass
class Undocumented:
    x: int
    axes: tuple = (0,)
    scale: int = 1


@pytest.mark.parametrize(
    ("member", "fault"),
    [
        (equivalent, None),
        (other_default, verdicts.OTHER_SIGNATURE),
        (other_kind, verdicts.OTHER_SIGNATURE),
        (needs_more, verdicts.OTHER_SIGNATURE),
        (refusing, verdicts.ONLY_RAISES),
        (SPARSE.stand_in("name"), verdicts.ONLY_RAISES),
        (paddles, verdicts.UNDOCUMENTED),
        (Undocumented, verdicts.UNDOCUMENTED),
        (print, verdicts.NOT_A_FUNCTION),
    ],
)
def test_verdicts(monkeypatch, member, fault):
    monkeypatch.setattr(verdicts, "owner_of", lambda module: type("Owner", (), {"name": member}))
    form = signatures.checksum(signatures.parameters_of(paddles))
    assert verdicts.fault_of(Name("paddle", NO_HOME, "name", form)) == fault
    assert verdicts.fault_of(Name("paddle", NO_HOME, "other", form)) == verdicts.ABSENT
