"""Runs the examples in Paddle's docstrings under Paddle and under Oarlock, and compares them."""

import argparse
import collections
import json
import math
import os
import pickle
import re
import subprocess
import sys
import zlib
from pathlib import Path

from conformance.examples import collecting
from conformance.examples.judging import Verdict, judge
from conformance.subject import SUBJECT_VARIABLE

ROOT = Path(__file__).parents[2]
REQUIRED_SHARE = 0.95
# A value is random if Paddle's changes with its seed. Only a few draws can repeat by chance, so
# large examples, which are slow, get no second round. Each round is seeds and a limit on elements.
ROUNDS = [((1,), math.inf), ((1, 2, 3, 4, 5), 100_000)]


class Side:
    """A framework, and the folder that holds what it gave."""

    def __init__(self, framework, python, folder, borrowed=()):
        self.framework, self.python, self.folder = framework, python, folder
        self.borrowed = borrowed  # Folders of packages that examples may import, such as OpenCV
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, examples, seeds=(0,), again=False):
        jobs = [(e, seed, str(self._path(e, seed))) for e in examples for seed in seeds]
        jobs = [job for job in jobs if again or not Path(job[-1]).exists()]
        if jobs:
            print(f"{len(jobs)} runs under {self.framework}", flush=True)
            # A process that has started threads cannot fork safely.
            threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            subprocess.run(
                [self.python, "-W", "ignore", "-m", "conformance.examples.worker", *self.borrowed],
                input=json.dumps(jobs).encode(),
                env=os.environ | threads | {SUBJECT_VARIABLE: self.framework},
                cwd=ROOT,
                check=True,
            )

    def read(self, example, seed=0):
        return pickle.loads(self._path(example, seed).read_bytes())

    def _path(self, example, seed):
        return self.folder / f"{example.name}-{zlib.crc32(example.source.encode()):x}-{seed}"


def cache_folder():
    """A new one after any change to how examples are found or run."""
    parts = ["collecting.py", "draws.py", "observing.py", "worker.py"]
    code = b"".join(Path(__file__).with_name(part).read_bytes() for part in parts)
    return ROOT / "build" / "examples" / f"{zlib.crc32(code):08x}"


def packages_of(python):
    question = "import sysconfig; print(sysconfig.get_path('purelib'))"
    return subprocess.check_output([python, "-c", question], text=True).strip()


def collect(python, cache):
    if not cache.exists():
        command = [python, "-W", "ignore", "-m", collecting.__name__]
        cache.write_bytes(subprocess.check_output(command, cwd=ROOT))
    return [collecting.Example(*fields) for fields in json.loads(cache.read_bytes())]


def compare(examples, ours, theirs):
    """Each example's verdict and its reason."""
    ours.run(examples, again=True)
    verdicts = {e: judge(ours.read(e), theirs.read(e)) for e in examples}
    for seeds, most_elements in ROUNDS:
        differing = [e for e, (verdict, _) in verdicts.items() if verdict is Verdict.DIFFERS]
        doubtful = [e for e in differing if 0 < ours.read(e).size < most_elements]
        theirs.run(doubtful, seeds)
        for example in doubtful:
            repeats = [theirs.read(example, seed) for seed in seeds]
            verdicts[example] = judge(ours.read(example), theirs.read(example), repeats)
    return verdicts


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance.examples", description=__doc__)
    parser.add_argument("--paddle", metavar="PYTHON", required=True, help="Paddle's interpreter")
    parser.add_argument("--only", metavar="REGEX", default="", help="of the examples' names")
    parser.add_argument("--unrunnable", action="store_true", help="list those that Paddle fails")
    options = parser.parse_args()
    build = cache_folder()
    theirs = Side("paddle", os.path.abspath(options.paddle), build / "paddle")
    ours = Side("oarlock", sys.executable, build / "oarlock", [packages_of(theirs.python)])

    examples = collect(theirs.python, build / "examples.json")
    examples = [example for example in examples if re.search(options.only, example.name)]
    in_scope = [example for example in examples if not example.excuse]
    theirs.run(in_scope)
    failures = {e: error for e in in_scope if (error := theirs.read(e).error)}
    verdicts = compare([e for e in in_scope if e not in failures], ours, theirs)

    for example, error in failures.items() if options.unrunnable else ():
        print(f"{example.name} fails under Paddle: {error}")
    for example, (verdict, reason) in verdicts.items():
        if verdict is Verdict.DIFFERS:
            print(f"{example.name}: {reason}")
    tally = collections.Counter(f"out of scope: {e.excuse}" for e in examples if e.excuse)
    tally["fail on Paddle's CPU build"] = len(failures)
    tally.update(verdict.value for verdict, _ in verdicts.values())
    print(*(f"{count:6} {what}" for what, count in tally.items()), sep="\n")
    agreeing = len(verdicts) - tally[Verdict.DIFFERS.value]
    print(f"{agreeing} of {len(verdicts)} examples agree ({agreeing / max(len(verdicts), 1):.1%})")
    if not verdicts or agreeing < REQUIRED_SHARE * len(verdicts):
        return f"Fewer than {REQUIRED_SHARE:.0%} of the examples agree"
    return 0


if __name__ == "__main__":
    sys.exit(main())
