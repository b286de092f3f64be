"""Training that stops under one framework and resumes under the other.

    python -m conformance.resuming --paddle .venv-paddle/bin/python

A bundle holds, for each case, the files that were saved after some steps and the weights that
the same run had some steps later. `--write BUNDLE` makes one, and `--resume BUNDLE` checks one.
"""

import argparse
import functools
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from conformance.subject import SUBJECT_VARIABLE, nn, paddle

ROOT = Path(__file__).parents[1]
BEFORE, AFTER = range(7), range(7, 9)


class Case(NamedTuple):
    optimizer: str
    options: tuple = ()
    frozen: bool = False
    protocol: int = 4


CASES = {
    **{
        name: Case(name)
        for name in (
            *("SGD", "Momentum", "Adam", "AdamW", "Adamax", "Adagrad", "Adadelta", "RMSProp"),
            *("Lamb", "NAdam", "RAdam", "Rprop"),
        )
    },
    "ASGD": Case("ASGD", (("batch_num", 3),)),
    "LBFGS": Case("LBFGS", (("max_iter", 1),)),
    "Adam, AMSGrad": Case("Adam", (("amsgrad", True), ("beta2", 0.5))),
    "Adam, partly frozen": Case("Adam", frozen=True),
    "Adam, protocol 2": Case("Adam", protocol=2),
    "RMSProp, centered": Case("RMSProp", (("centered", True), ("momentum", 0.5))),
}


class Run:
    """Two layers of one shape, so that state on the wrong one would fit."""

    def __init__(self, case, seed):
        self.model = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 2))
        generator = np.random.default_rng(seed)
        for parameter in self.model.parameters():
            parameter.set_value(generator.standard_normal(list(parameter.shape), "float32"))
        for parameter in self.model[0].parameters():
            parameter.stop_gradient = case.frozen
        self.is_quasi_newton = case.optimizer == "LBFGS"
        is_scheduled = case.optimizer not in ("LBFGS", "Rprop")
        self.schedule = paddle.optimizer.lr.StepDecay(0.1, 4, 0.5) if is_scheduled else None
        self.optimizer = getattr(paddle.optimizer, case.optimizer)(
            learning_rate=self.schedule or 0.05,
            parameters=self.model.parameters(),
            **dict(case.options),
        )

    def loss(self, seed):
        x = paddle.to_tensor(np.random.default_rng(seed).standard_normal((5, 2), "float32"))
        self.optimizer.clear_grad()
        loss = ((self.model(x) - x * x) ** 2).mean()
        loss.backward()
        return loss

    def train(self, steps):
        """The weights after `steps`."""
        for step in steps:
            if self.is_quasi_newton:
                self.optimizer.step(functools.partial(self.loss, 0))
            else:
                self.loss(step)
                self.optimizer.step()
            if self.schedule:
                self.schedule.step()
        return np.concatenate([x.numpy().ravel() for x in self.model.parameters()])


def start(case):
    """One entry of a bundle."""
    with paddle.utils.unique_name.guard():
        run = Run(case, seed=0)
        run.train(BEFORE)
        entry = {}
        for suffix, owner in ("pdparams", run.model), ("pdopt", run.optimizer):
            paddle.save(owner.state_dict(), file := io.BytesIO(), protocol=case.protocol)
            entry[suffix] = np.frombuffer(file.getvalue(), np.uint8)
        return entry | {"later": run.train(AFTER)}


def resume(case, entry, same_names=True):
    """Raises unless training from the entry's files reaches its later weights."""
    with paddle.utils.unique_name.guard():
        if not same_names:
            nn.Linear(1, 1)
        run = Run(case, seed=1)
        for suffix, owner in ("pdparams", run.model), ("pdopt", run.optimizer):
            owner.set_state_dict(paddle.load(io.BytesIO(entry[suffix].tobytes())))
        np.testing.assert_allclose(run.train(AFTER), entry["later"], rtol=1e-5, atol=1e-6)


def write_bundle(path, names):
    entries = {name: start(CASES[name]) for name in names}
    arrays = {f"{name}/{part}": x for name in entries for part, x in entries[name].items()}
    np.savez_compressed(path, **arrays)


def read_bundle(path):
    entries = {}
    with np.load(path) as arrays:
        for key in arrays:
            name, part = key.split("/")
            entries.setdefault(name, {})[part] = arrays[key]
    return entries


def resume_bundle(path):
    """Prints each failure and a summary. Returns the number of failures."""
    entries, failures = read_bundle(path), 0
    for name, entry in entries.items():
        try:
            resume(CASES[name], entry)
        except Exception as error:
            failures += 1
            print(f"{name}: {type(error).__name__}: {error}")
    print(f"{paddle.__name__} resumes {len(entries) - failures} of {len(entries)} runs")
    return failures


def both_ways(python):
    variables = {SUBJECT_VARIABLE: "paddle", "PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "ignore"}
    with tempfile.TemporaryDirectory() as directory:
        ours, theirs = (f"{directory}/{name}.npz" for name in ("ours", "theirs"))
        # Paddle's LBFGS forgets its history on loading, from its own files too.
        write_bundle(ours, [name for name in CASES if name != "LBFGS"])
        command = [python, "-m", __spec__.name, "--write", theirs, "--resume", ours]
        status = subprocess.run(command, env=os.environ | variables).returncode
        return resume_bundle(theirs) + abs(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--paddle", metavar="PYTHON", help="go both ways with this Paddle")
    parser.add_argument("--write", metavar="BUNDLE")
    parser.add_argument("--only", nargs="+", default=list(CASES), choices=CASES, metavar="CASE")
    parser.add_argument("--resume", metavar="BUNDLE")
    options = parser.parse_args()
    if not (options.paddle or options.write or options.resume):
        parser.error("needs --paddle, --write or --resume")
    if options.write:
        write_bundle(options.write, options.only)
    failures = resume_bundle(options.resume) if options.resume else 0
    failures += both_ways(options.paddle) if options.paddle else 0
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
