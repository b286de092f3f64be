"""`oarlock explain`, `info` and `--version`."""

import numpy as np
import pytest

from oarlock.backends.cpu.report import describe
from oarlock.cli import main
from oarlock.core.registry import OPS
from oarlock.core.source import op_source
from oarlock.foundation.release import VERSION


def test_version(python):
    assert python("-m", "oarlock", "--version").stdout == f"oarlock {VERSION}\n"


def test_importing_oarlock_leaves_rarely_used_parts_for_later(python):
    later = {"rich", "argparse", "oarlock.jit", "oarlock.distributed.launching.supervisor"}
    program = f"import sys, oarlock; print({later} & set(sys.modules))"
    assert python("-c", program).stdout == "set()\n"


def test_no_command_is_a_usage_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "usage: oarlock" in capsys.readouterr().err


def test_info(capsys):
    assert main(["info"]) == 0
    output = capsys.readouterr().out
    for text in [VERSION, np.__version__, *describe()]:
        assert text in output


def test_explain_shows_the_declaration_and_generated_source_of_every_op(capsys):
    for name, op in OPS.items():
        assert main(["explain", name]) == 0
        output = capsys.readouterr().out
        assert f"def {op.declaration.__code__.co_name}(" in output
        assert output.endswith(op_source(op))
        for rule in op.rules:
            assert rule.function.__code__.co_name.strip("<>") in output


@pytest.mark.parametrize("name", ["tanh_", "paddle.tanh"])
def test_explain_knows_derived_names(name, capsys):
    assert main(["explain", name]) == 0
    assert "def tanh(" in capsys.readouterr().out


def test_explain_lists_the_ops(capsys):
    assert main(["explain"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == sorted(OPS)


def test_explain_suggests_names(capsys):
    assert main(["explain", "[tanh]"]) == 1
    assert "no op is called '[tanh]'. Did you mean tanh" in capsys.readouterr().err
