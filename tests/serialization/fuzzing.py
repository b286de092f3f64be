"""Feeds damaged files to every reader, under a memory cap and a time limit.

    python -m tests.serialization.fuzzing SEED ROUNDS

Each must load or be refused in words. A failure leaves its input in the working directory.
"""

import contextlib
import copy
import faulthandler
import io
import json
import pickle
import pickletools
import random
import resource
import shutil
import sys
import tempfile
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np

import oarlock
from oarlock.cli import inspect
from oarlock.cli.errors import CommandError
from oarlock.jit.saving import files

TESTS = Path(__file__).parents[1]
NOT_CHECKPOINTS = (".npz", ".json")
SPARE_MEMORY = 2**29
SECONDS_PER_FILE = 60

EXTREMES = (0, 1, -1, 2, 64, 255, 2**31 - 1, 2**32, 2**40, 2**63 - 1, 2**63, -(2**63))
ODD_VALUES = (*EXTREMES, 10**30, None, True, 0.5, float("nan"), "", "\x1b[2J\udc80", [], {}, [[0]])


def checkpoints():
    stored = (TESTS / "serialization/fixtures").glob("paddle-*/**/*")
    yield from (
        x.read_bytes() for x in sorted(stored) if x.is_file() and x.suffix not in NOT_CHECKPOINTS
    )
    table = {"w": {"OriginShape": (2, 130), "slices": ["a", "b"]}}
    tree = OrderedDict(a=np.arange(130.0), b=np.arange(130.0), c={(1, 2): [{3}, b"x", np.int8(1)]})
    yield from (pickle.dumps({**tree, "UnpackBigParamInfor@@": table}, n) for n in range(6))


def damaged_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other, width = rng.randrange(len(data)), rng.randrange(len(data)), rng.choice([1, 4, 8])
        match rng.randrange(6):
            case 0:
                data[at] ^= 1 << rng.randrange(8)
            case 1:
                data[at] = ord(rng.choice(pickletools.opcodes).code)
            case 2:
                number = rng.choice(EXTREMES) % 256**width
                data[at : at + width] = number.to_bytes(width, "little")
            case 3:
                data[at:at] = data[other : other + rng.randrange(40)] * rng.choice([1, 1, 200])
            case 4:
                del data[at + 1 : at + 1 + width]
            case _:
                del data[at + 1 :]
    return bytes(data)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged_json(text, rng):
    """Still JSON, so that it gets past the parser."""
    spots = list(places(value := json.loads(text)))
    (holder, key), (other_holder, other_key) = rng.choice(spots), rng.choice(spots)
    if rng.random() < 0.15:
        del holder[key]
    else:
        choices = ODD_VALUES if rng.random() < 0.7 else [other_holder[other_key]]
        holder[key] = copy.deepcopy(rng.choice(choices))
    return value


class Fuzzer:
    """Each `damage_*` writes a file, and returns its path and what reads it."""

    def __init__(self, directory, seed):
        self.rng = random.Random(seed)
        self.directory = directory
        self.checkpoints = list(checkpoints())
        shutil.copytree(TESTS / "jit/fixtures/version-1", directory / "program")
        shutil.copytree(TESTS / "cli/fixtures/run-version-1", directory / "run")
        shutil.copytree(TESTS / "serialization/fixtures/paddle-3.3.1/export", directory / "export")
        self.originals = {path: path.read_bytes() for path in directory.glob("*/*.json")}

    def damage_checkpoint(self):
        path = self.directory / "checkpoint"
        path.write_bytes(damaged_bytes(self.rng.choice(self.checkpoints), self.rng))
        return path, lambda: oarlock.load(path)

    def damage_safetensors_header(self):
        data = (TESTS / "serialization/fixtures/paddle-3.3.1/state.safetensors").read_bytes()
        end = 8 + int.from_bytes(data[:8], "little")
        header = json.dumps(damaged_json(data[8:end], self.rng)).encode()
        path = self.directory / "checkpoint"
        path.write_bytes(len(header).to_bytes(8, "little") + header + data[end:])
        return path, lambda: oarlock.load(path)

    def damage_program(self):
        path = self.directory / "program/network.oarlock.json"
        # With a good checksum, or nothing behind that check would be reached.
        self.rewrite(path, lambda x: files.seal({k: x.get(k) for k in ("weights_file", "program")}))
        return path, lambda: oarlock.jit.load(path.with_name("network"))

    def damage_export(self):
        self.rewrite(path := self.directory / "export/linear.json")
        return path, lambda: listing(path)

    def damage_run(self):
        self.rewrite(path := self.directory / "run/run.json")
        return path, lambda: listing(path.parent)

    def rewrite(self, path, encode=lambda value: json.dumps(value).encode()):
        text = self.originals[path]
        if self.rng.random() < 0.2:
            path.write_bytes(damaged_bytes(text, self.rng))
        else:
            path.write_bytes(encode(damaged_json(text, self.rng)))


def listing(path):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        inspect.main(path)
    assert output.getvalue().replace("\n", "").isprintable()


def outcome_of(read):
    try:
        read()
    except (ValueError, CommandError) as error:
        if not str(error).startswith(("load: ", "jit.load: ", "cannot ")) or "fits in" in str(
            error
        ):
            raise
        return "refused"
    return "read"


def cap_memory():
    with contextlib.suppress(FileNotFoundError):
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_MEMORY,) * 2)


def main(seed, rounds):
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as directory:
        fuzzer = Fuzzer(Path(directory), seed)
        shares = {"checkpoint": 40, "safetensors_header": 5, "program": 1, "export": 3, "run": 1}
        cap_memory()
        for kind in fuzzer.rng.choices(list(shares), list(shares.values()), k=rounds):
            path, read = getattr(fuzzer, f"damage_{kind}")()
            faulthandler.dump_traceback_later(SECONDS_PER_FILE, exit=True)
            try:
                outcomes[f"{kind} {outcome_of(read)}"] += 1
                if path.name == "checkpoint":
                    outcome_of(lambda path=path: listing(path))
            except BaseException as error:
                error.add_note(f"The input is {shutil.copy(path, f'failed-{path.name}')}")
                raise
    print(json.dumps(outcomes, sort_keys=True))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
