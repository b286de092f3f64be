"""A save replaces the file whole or not at all."""

import os
import shutil
import signal
import stat
import subprocess
import sys

import pytest

import oarlock
from oarlock.serialization.atomic import atomic_write


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.pdparams"
    oarlock.save("old", path)
    return path


def test_an_interrupted_write_leaves_only_the_old_file(path):
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (oarlock.load(path), os.listdir(path.parent)) == ("old", [path.name])


def test_running_out_of_room_leaves_only_the_old_file(path, python):
    program = """if True:
        import resource, oarlock
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        oarlock.save("new" * 10000, "model.pdparams")
    """
    assert "too large: 'model.pdparams'" in python("-c", program, check=False).stderr
    assert (oarlock.load(path), os.listdir(path.parent)) == ("old", [path.name])


def test_a_kill_leaves_the_old_file_whole(path, python):
    program = """if True:
        import os, signal, oarlock
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        oarlock.save("new", "model.pdparams")
    """
    assert python("-c", program, check=False).returncode == -signal.SIGKILL
    assert oarlock.load(path) == "old"


def test_permissions_are_those_that_open_would_give(path, write):
    assert path.stat().st_mode == write("ordinary").stat().st_mode
    path.chmod(0o640)
    oarlock.save("new", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_link_is_followed(path):
    link = path.with_name("latest")
    link.symlink_to(path.name)
    oarlock.save("new", link)
    assert link.is_symlink()
    assert oarlock.load(path) == "new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        oarlock.save("new", pipe)
        assert oarlock.load(reader) == "new"
    assert pipe.is_fifo()


def test_missing_directories_are_made(tmp_path):
    path = tmp_path / "a" / "b" / ("long" * 60)
    oarlock.save("new", str(path))
    assert oarlock.load(path) == "new"


def test_a_directory_is_no_destination(tmp_path):
    with pytest.raises(ValueError, match="file name"):
        oarlock.save("new", f"{tmp_path}/absent/")
    with pytest.raises(IsADirectoryError):
        oarlock.save("new", tmp_path)


def test_a_really_full_disk_leaves_only_the_old_file(tmp_path):
    program = """if True:
        import errno, os, oarlock
        oarlock.save("old", "model")
        x = oarlock.ones([2**16])
        for obj, option in ({"x": x}, "safetensors"), (x, "use_binary_format"), ({"x": x}, None):
            try:
                oarlock.save(obj, "model", **{option: True} if option else {})
            except OSError as error:
                code = errno.errorcode[error.errno]
                print(code, error.filename, oarlock.load("model"), os.listdir())
    """
    # A disk of 64 KiB, which only this process sees.
    script = 'mount -t tmpfs -o size=64k small "$1" && cd "$1" && echo mounted && "$2" -c "$3"'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", tmp_path, sys.executable, program]
    result = shutil.which("unshare") and subprocess.run(command, capture_output=True, text=True)
    if not result or not result.stdout.startswith("mounted"):
        pytest.skip("needs a private mount")
    assert result.stdout.splitlines()[1:] == ["ENOSPC model old ['model']"] * 3, result.stderr


def test_kills_at_random_moments_always_leave_a_whole_file(python):
    program = """if True:
        import itertools, os, random, signal, time, oarlock
        states = [{"x": oarlock.to_tensor([float(i)] * 2**16)} for i in range(2)]
        oarlock.save(states[0], "model")
        random.seed(0)
        for kill in range(30):
            if (child := os.fork()) == 0:
                for state in itertools.cycle(states):
                    oarlock.save(state, "model", safetensors=bool(kill % 2))
            time.sleep(random.uniform(0, 0.02))
            os.kill(child, signal.SIGKILL)
            os.wait()
            x = oarlock.load("model")["x"].numpy()
            print(len(x) == 2**16 and x.min() == x.max())
    """
    assert python("-c", program).stdout.split() == ["True"] * 30
