"""Runs in Paddle's environment: `python -m conformance.recorder DIR TOPIC...` pickles outcomes."""

import multiprocessing
import pickle
import sys
from pathlib import Path

from conformance.language import cases_of
from conformance.running import run

_PATIENCE_SECONDS = 90


def outcomes_of(cases):
    """None stands for a case that Paddle has no CPU kernel for, or that kills it."""
    outcomes = []
    while len(outcomes) < len(cases):
        ours, theirs = multiprocessing.Pipe(duplex=False)
        remaining = cases[len(outcomes) :]
        worker = multiprocessing.get_context("fork").Process(target=_work, args=(remaining, theirs))
        worker.start()
        theirs.close()
        try:
            while len(outcomes) < len(cases):
                if not ours.poll(_PATIENCE_SECONDS):
                    raise EOFError
                outcomes.append(ours.recv())
        except EOFError:
            if worker.join(1) or worker.exitcode == 1:
                sys.exit(f"cannot run {cases[len(outcomes)].name}")
            print(f"Paddle crashes on {cases[len(outcomes)].name}")
            outcomes.append(None)
        worker.kill()
        worker.join()
    return outcomes


def _work(cases, pipe):
    for case in cases:
        outcome = run(case)
        no_kernel = "NotFound" in outcome.message and "kernel" in outcome.message
        pipe.send(None if outcome.raised and no_kernel else outcome)


if __name__ == "__main__":
    folder, *topics = sys.argv[1:]
    for topic in topics:
        cases = cases_of(topic)
        outcomes = dict(zip([case.name for case in cases], outcomes_of(cases), strict=True))
        Path(folder, f"{topic}.pickle").write_bytes(pickle.dumps(outcomes))
