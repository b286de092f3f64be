"""Starts a workload's runners, checks that they agree, and has them take turns."""

import contextlib
import statistics
import sys
import time
from typing import NamedTuple

import numpy as np

from benchmarks import peak, problems
from benchmarks.entries import (
    COMPILED_TORCH,
    PARTS,
    PEAK,
    PEERS,
    SERIAL,
    SHORT,
    TORCH,
    model_entries,
    part_entries,
)
from benchmarks.runners import Importer, Worker

_TURN_SECONDS = 0.25
# Before each turn, for the last runner's threads to stop spinning.
_PAUSE_SECONDS = 0.1
_SHORT_TURNS_PER_TURN = 5
# A setting that is this much slower than its framework's best in every heat goes no further.
_HEATS, _MARGIN = 2, 1.15
# For logits, the loss, and a gradient. Rounding flips ReLUs, which moves a deep network's gradient.
_MODEL_TOLERANCES = (2e-3, 1e-3, 2e-2)
_PART_TOLERANCE = 1e-3


class Timing(NamedTuple):
    # One for each round.
    times: list
    first_step: float | None
    memory: int | None

    @property
    def seconds(self):
        return statistics.median(self.times)

    def over(self, other):
        """The quartiles of the ratio. Turns of one round are close, which cancels any drift."""
        return np.percentile(np.divide(self.times, other.times), [25, 50, 75])


class Result(NamedTuple):
    title: str
    threads: int
    # By label, with Oarlock first.
    timings: dict
    # The workload's, and the machine's in a second. None where they were not counted.
    flops: int | None
    peak_rate: float | None

    def share_of_peak(self, label):
        return self.flops / self.timings[label].seconds / self.peak_rate


def measure_model(model, options):
    """A result for each thread count."""
    if model.dropout:
        _check_without_dropout(model, options)
    tolerances = None if model.dropout else _MODEL_TOLERANCES
    entries = _chosen(model_entries(model, options.torch, options.paddle), options)
    return _measure(model.title, entries, tolerances, options, flops=model.flops())


def measure_part(workload, options):
    if workload == "import":
        return _measure_import(options)
    entries = _chosen(part_entries(workload, options.torch, options.paddle), options)
    work = sum(each.flops * count for each, count in problems.resnet50_convolutions().items())
    return _measure(
        PARTS[workload],
        entries,
        [_PART_TOLERANCE] * 2,
        options,
        flops=work if workload == "convolutions" else None,
        parts=_SHORT_TURNS_PER_TURN if workload in SHORT else 1,
        is_serial=workload in SERIAL,
    )


def warm(model, options):
    """Fill torch.compile's cache."""
    for variant in dict.fromkeys([model, model._replace(dropout=0.0)]):
        for entry in model_entries(variant, options.torch, None):
            for threads in options.threads if entry.label == COMPILED_TORCH else ():
                Worker(entry, threads, options.compile_cache).close()


def require_agreement(title, reference, other, tolerances):
    pairs = zip(reference.results, other.results, strict=True)
    for position, (expected, got) in enumerate(pairs):
        error = np.linalg.norm(np.subtract(got, expected)) / np.linalg.norm(expected)
        if not error <= tolerances[position]:
            who = f"{other.label} and {reference.label}"
            sys.exit(f"{title}: {who} differ by {error:.1e} of result {position}")


def _chosen(entries, options):
    left_out = {label for name, label in PEERS.items() if name not in options.peers}
    return [entry for entry in entries if entry.label not in left_out]


def _check_without_dropout(model, options):
    plain = model_entries(model._replace(dropout=0.0), options.torch, options.paddle)
    reference = None
    for entry in _chosen(plain, options):
        if entry.label != PEAK:
            worker = Worker(entry, max(options.threads), options.compile_cache)
            worker.close()
            reference = reference or worker
            require_agreement(model.title, reference, worker, _MODEL_TOLERANCES)


def _measure(title, entries, tolerances, options, flops, parts=1, is_serial=False):
    started, finalists = [], []
    with contextlib.ExitStack() as stack:
        for threads in options.threads:
            for label in dict.fromkeys(entry.label for entry in entries):
                rivals = []
                for entry in (entry for entry in entries if entry.label == label):
                    worker = Worker(entry, threads, options.compile_cache, is_serial)
                    stack.callback(worker.close)
                    rivals.append(worker)
                    started.append(worker)
                    if tolerances and label != PEAK:
                        require_agreement(title, started[0], worker, tolerances)
                finalists += _after_heats(rivals, parts)
        _take_turns(finalists, options.rounds, parts)
    return [_result(title, threads, started, flops) for threads in options.threads]


def _measure_import(options):
    threads = max(options.threads)
    runners = [Importer("Oarlock", threads, sys.executable, "oarlock")]
    for module, label, python in (
        ("torch", TORCH, options.torch),
        ("paddle", PEERS["paddle"], options.paddle),
    ):
        if python and module in options.peers:
            runners.append(Importer(label, threads, python, module))
    _take_turns(runners, options.rounds, 1)
    return [_result(PARTS["import"], threads, runners, None)]


def _take_turns(runners, rounds, parts):
    for _ in range(rounds * parts):
        for runner in runners:
            time.sleep(_PAUSE_SECONDS / parts)
            runner.times.append(runner.turn(_TURN_SECONDS / parts))


def _after_heats(rivals, parts):
    """The settings of one framework that may yet be its best."""
    if len(rivals) == 1:
        return rivals
    _take_turns(rivals, _HEATS, parts)
    times = np.array([runner.times for runner in rivals])
    is_close = (times <= _MARGIN * times.min(axis=0)).any(axis=1)
    for runner, stays in zip(rivals, is_close, strict=True):
        runner.times.clear()
        if not stays:
            runner.close()
    return [runner for runner, stays in zip(rivals, is_close, strict=True) if stays]


def _result(title, threads, runners, flops):
    """A framework is credited with its best time, first step and memory, each from any setting."""
    by_label = {}
    for runner in runners:
        if runner.threads == threads:
            by_label.setdefault(runner.label, []).append(runner)
    timings = {
        label: Timing(
            min((runner.times for runner in rivals if runner.times), key=statistics.median),
            min(filter(None, (runner.first_step for runner in rivals)), default=None),
            min(filter(None, (runner.memory for runner in rivals)), default=None),
        )
        for label, rivals in by_label.items()
    }
    # The peak is a ceiling, so it gets its best turn.
    ceiling = timings.pop(PEAK, None)
    rate = ceiling and peak.flops(threads) / min(ceiling.times)
    return Result(title, threads, timings, flops, rate)
