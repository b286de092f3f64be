"""One framework's side: runs each job in a child of this warm process, and pickles what it saw."""

import contextlib
import importlib
import json
import os
import pickle
import signal
import socket
import sys
import tempfile
import traceback
from pathlib import Path

from conformance.examples.collecting import Example
from conformance.examples.draws import share_draws
from conformance.examples.observing import Observation, observe
from conformance.subject import paddle

_PATIENCE_SECONDS = 120


def refuse_network(event, arguments):
    """Local sockets stay open, as a DataLoader's workers need them."""
    is_use = event in ("socket.connect", "socket.bind", "socket.sendto")
    is_lookup = event in ("socket.getaddrinfo", "socket.gethostbyname")
    if is_lookup or (is_use and arguments[0].family != socket.AF_UNIX):
        raise PermissionError("an example may not use the network")


def run_apart(example, seed, target):
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "observation.pickle")
        child = os.fork()
        if child == 0:
            try:
                result.write_bytes(pickle.dumps(_run_here(example, seed, folder)))
            finally:
                os._exit(0)
        _, status = os.waitpid(child, 0)
        # The child leads a group, so this ends any workers that it left.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        if result.exists():
            target.write_bytes(result.read_bytes())
        else:
            code = os.waitstatus_to_exitcode(status)
            why = "ran out of time" if code == -signal.SIGALRM else f"ended with status {code}"
            target.write_bytes(pickle.dumps(Observation({}, why)))


def _run_here(example, seed, folder):
    os.setpgid(0, 0)
    signal.alarm(_PATIENCE_SECONDS)
    os.chdir(folder)
    tempfile.tempdir = folder
    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    sys.addaudithook(refuse_network)
    try:
        share_draws(example.owner, seed)
        return observe(example.source, Path(folder, "example.py"))
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.line for frame in frames if frame.filename.endswith("example.py")]
        return Observation({}, f"{type(error).__name__}: {error}"[:400] + f" at {lines[-1:]}")


def _warm_up():
    """Loads once what most children would each load."""
    paddle.nn.Linear(2, 2)(paddle.ones([2, 2])).sum().backward()
    for module in ("vision.transforms", "vision.models", "vision.ops", "distribution"):
        importlib.import_module(f"paddle.{module}")
    importlib.import_module("scipy.special")


def main():
    if paddle.__name__ == "oarlock":
        paddle.as_paddle()
    _warm_up()
    sys.path += sys.argv[1:]
    for example, seed, target in json.load(sys.stdin):
        run_apart(Example(*example), seed, Path(target))


if __name__ == "__main__":
    main()
