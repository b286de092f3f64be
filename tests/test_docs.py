"""Runs the Python examples of the README and the manual. A page's blocks share one namespace."""

import re
import textwrap
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def program_of(page):
    """The page's blocks, each at its own line numbers, so that tracebacks match the page."""
    program = ""
    for block in BLOCK.finditer(page):
        program += "\n" * (page.count("\n", 0, block.start(1)) - program.count("\n"))
        program += textwrap.dedent(block[1])
    return program


PROGRAMS = {
    page.relative_to(ROOT).as_posix(): program
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page.name != "gpu.md"  # The GPU's tests run that one.
    and (program := program_of(page.read_text(encoding="utf-8")))
}


def test_blocks_keep_their_line_numbers():
    page = "text\n```python\na = 1\n```\n```sh\nls\n```\n- item\n  ```python\n  b = a\n  ```\n"
    assert program_of(page).split("\n") == ["", "", "a = 1", *[""] * 6, "b = a", ""]


@pytest.mark.parametrize("page", PROGRAMS)
def test_examples_run(page, write, python):
    script = write(f"{Path(page).stem}_examples.py", PROGRAMS[page])
    result = python("-m", "oarlock", "run", script, check=False)
    assert result.returncode == 0, result.stderr


def test_no_difference_is_listed_twice():
    lines = (ROOT / "docs/differences.md").read_text(encoding="utf-8").splitlines()
    cases = Counter(line.split(" | ")[0] for line in lines if line.startswith("| "))
    assert {case for case, count in cases.items() if count > 1} <= {"| Case", "| Program"}
