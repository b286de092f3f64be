"""`oarlock run`, with `python` itself as the oracle."""

import os
import signal
import subprocess
import sys
import venv

import pytest

from oarlock.compat.environment import aliased_environment

RUN = ("-m", "oarlock", "run")
DESCRIBE = """
    import sys
    main = sys.modules["__main__"]
    print(sys.argv, sys.path, __name__, __file__, __package__, __spec__ and __spec__.name)
    print(sorted(vars(main)), sys.flags, sys.stdout.write_through, sys.stdin.read())
    print("sitecustomize" in sys.modules, "numpy" in sys.modules)
"""


@pytest.fixture
def compare(python):
    def compare(*arguments, options=()):
        expected = python(*options, *arguments, check=False, stdin="typed")
        found = python(*options, *RUN, *arguments, check=False, stdin="typed")
        assert (found.stdout, found.stderr) == (expected.stdout, expected.stderr)
        assert found.returncode == expected.returncode
        return found

    return compare


@pytest.mark.parametrize(
    "program",
    [["a dir/script.py"], ["-m", "package.module"], ["-mpackage"], ["package"]],
    ids=" ".join,
)
def test_the_program_sees_what_python_shows_it(program, write, compare):
    for name in ("a dir/script.py", "package/module.py", "package/__main__.py"):
        write(name, DESCRIBE)
    assert "typed" in compare(*program, "--", "-h", "--version", "-m", "", "two words").stdout


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("raise SystemExit(7)", 7),
        ("import paddle\ndef f():\n    1 / 0\nf()", 1),
        ("def (", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("import os, signal; os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM),
    ],
)
def test_endings(source, status, write, compare):
    write("script.py", source)
    write("paddle.py")
    assert compare("script.py").returncode == status


def test_a_missing_program(compare):
    assert compare("absent.py").returncode == 2
    assert compare("-m", "absent").returncode == 1


def test_interpreter_options_carry_over(write, compare, python):
    write("script.py", DESCRIBE)
    assert "optimize=1" in compare("script.py", options=["-O", "-W", "error", "-u"]).stdout
    assert "optimize=1" in python("-Om", "oarlock", "run", "script.py").stdout
    assert "optimize=1" in python("-Omoarlock", "run", "script.py").stdout


@pytest.mark.parametrize("arguments", [[], ["-m"], ["-I", "script.py"]])
def test_usage_errors(arguments, python):
    result = python(*RUN, *arguments, check=False)
    assert result.returncode == 2
    assert "usage: oarlock run [--profile] SCRIPT" in result.stderr


@pytest.mark.parametrize(
    "first_import",
    [
        "import paddle.nn.layer.norm",
        "import paddle.nn.functional",
        "import importlib.util; assert importlib.util.find_spec('paddle').origin",
        "import oarlock; oarlock.as_paddle()",
    ],
)
def test_paddle_is_oarlock(first_import, write, python):
    write("paddle/__init__.py", "raise SystemExit('the other paddle')")
    write("script.py", f"{first_import}\nimport paddle, oarlock\nprint(paddle is oarlock)")
    assert python(*RUN, "script.py").stdout == "True\n"


def test_a_paddle_module_runs_as_main(python):
    result = python(*RUN, "-m", "paddle.nn.clip")
    assert (result.stdout, result.stderr) == ("", "")
    assert "Oarlock" in python(*RUN, "-m", "paddle.absent.launch", check=False).stderr


def test_children_inherit_the_alias(write, python):
    program = """
        import multiprocessing, subprocess, sys

        def name():
            import paddle
            return paddle.__name__

        if __name__ == "__main__":
            subprocess.run([sys.executable, "-c", "import paddle; print(paddle.__name__)"], cwd="/")
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(name))
    """
    assert python(*RUN, write("script.py", program)).stdout == "oarlock\noarlock\n"


def test_the_users_sitecustomize_still_runs(write, python):
    site = write("site/sitecustomize.py", "import sys; sys.greeting = 'hello'").parent
    program = "import sys, paddle, sitecustomize; print(sys.greeting, sitecustomize.__file__)"
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(site)])
    # Nested, so that the alias meets an environment that already has it.
    result = python(*RUN, *RUN, write("script.py", program), PYTHONPATH=path)
    assert (result.stdout, result.stderr) == (f"hello {site / 'sitecustomize.py'}\n", "")


def test_an_interpreter_without_oarlock_keeps_its_own_paddle(tmp_path, write):
    venv.create(tmp_path / "bare", symlinks=True)
    write("paddle.py", "print('the other paddle')")
    write("oarlock/README.md")
    startup = aliased_environment()["PYTHONPATH"].split(os.pathsep)[0]
    result = subprocess.run(
        [tmp_path / "bare/bin/python", "-c", "import paddle"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": startup},
        capture_output=True,
        text=True,
    )
    assert (result.stdout, result.stderr) == ("the other paddle\n", "")


def test_a_signal_reaches_the_program(write):
    program = """
        import signal, sys, time
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(42))
        print("ready", flush=True)
        time.sleep(60)
    """
    command = [sys.executable, *RUN, write("script.py", program)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
    assert process.returncode == 42
