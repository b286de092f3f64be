"""Compares Oarlock with Paddle on the cases, element by element, and renews the recordings."""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path

from conformance import comparing
from conformance.language import cases_of, topics
from conformance.running import run
from conformance.subject import SUBJECT_VARIABLE

ROOT = Path(__file__).parents[1]
FULL_OUTCOMES = ROOT / "build" / "conformance" / "outcomes"


def record(python, chosen):
    FULL_OUTCOMES.mkdir(parents=True, exist_ok=True)
    variables = {SUBJECT_VARIABLE: "paddle", "PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "ignore"}
    command = [python, "-m", "conformance.recorder", str(FULL_OUTCOMES), *chosen]
    subprocess.run(command, env=os.environ | variables, check=True)
    for topic in chosen:
        outcomes = _full_outcomes(topic)
        digests = {
            comparing.key_of(case): outcomes[case.name] and comparing.digest(outcomes[case.name])
            for case in cases_of(topic)
            if not case.options.slow
        }
        comparing.write_recording(topic, digests)


def compare(topic, options):
    """Prints each disagreement and a summary. Returns the number of disagreements."""
    outcomes = _full_outcomes(topic)
    cases = [case for case in cases_of(topic) if options.only in case.name]
    runnable = [case for case in cases if outcomes[case.name] is not None]
    faults = 0
    for case in runnable:
        theirs = outcomes[case.name]
        if options.errors and theirs.message:
            print(f"{case.name}\n  Paddle: {' '.join(theirs.message.split())[:200]}")
        also_static = options.static and case.options.static and not theirs.raised
        for static in (False, True) if also_static else (False,):
            if fault := comparing.disagreement(case, run(case, static), theirs):
                faults += 1
                print(f"FAILED {case.name}{' under to_static' * static}\n  {fault}")
                if theirs.raised:
                    print(f"  {' '.join(theirs.message.split())[:200]}")
                break
    refused = sum(bool(outcomes[case.name].raised) for case in runnable)
    print(
        f"{topic}: {len(runnable) - faults} of {len(runnable)} agree; Paddle raises in {refused} "
        f"of them, and cannot run {len(cases) - len(runnable)} more"
    )
    return faults


def _full_outcomes(topic):
    return pickle.loads((FULL_OUTCOMES / f"{topic}.pickle").read_bytes())


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance.differential", description=__doc__)
    parser.add_argument("topics", nargs="*", help="modules of conformance/cases; by default all")
    parser.add_argument("--paddle", metavar="PYTHON", help="record afresh with this interpreter")
    parser.add_argument("--static", action="store_true", help="also run under to_static")
    parser.add_argument("--only", default="", metavar="TEXT", help="cases whose name holds TEXT")
    parser.add_argument("--errors", action="store_true", help="print what Paddle raised")
    options = parser.parse_args()
    chosen = options.topics or topics()
    if options.paddle:
        record(options.paddle, chosen)
    return int(sum(compare(topic, options) for topic in chosen) > 0)


if __name__ == "__main__":
    sys.exit(main())
