"""Runs the programs that check results on real ranks."""

import re

import pytest

from tests.distributed.conftest import PROGRAMS


def require_passes(program, ranks, result):
    names = re.findall(r"^def (check_\w+)", (PROGRAMS / program).read_text(), re.MULTILINE)
    expected = {f"passed {name} on rank {rank}" for name in names for rank in range(ranks)}
    assert set(re.findall(r"passed .*", result.stdout)) == expected, result.stderr


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_gradients_are_the_mean_of_the_ranks_own(launch, ranks):
    require_passes("gradients.py", ranks, launch("-n", ranks, PROGRAMS / "gradients.py"))


def test_collectives(launch):
    require_passes("collectives.py", 3, launch("-n", 3, PROGRAMS / "collectives.py"))


def test_one_process_needs_no_mpi(python, write, tmp_path):
    write("mpi4py.py", "raise ImportError")
    program = f"import sys; sys.path.append({str(PROGRAMS)!r}); import collectives"
    result = python("-m", "oarlock", "run", write("main.py", program))
    require_passes("collectives.py", 1, result)
    several = {"PMI_RANK": "0", "PMI_SIZE": "2"}
    result = python("-m", "oarlock", "run", "main.py", check=False, **several)
    assert "A job of 2 ranks needs MPI" in result.stderr and ".[distributed]" in result.stderr
