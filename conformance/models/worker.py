"""One side of the proof, in a process that has the projects on its path and no network."""

import importlib
import logging
import pkgutil
import sys
import traceback
from pathlib import Path

from conformance.models import recording
from conformance.models.catalogue import MODELS
from conformance.models.judging import judge, typical, ways_of

_GROUPS = ["outputs", "gradients", "statistics", "predictions"]


def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise PermissionError(f"a model tried to use the network: {arguments}")


def record(models, cache):
    for model in models:
        if not recording.path_of(model, cache).exists():
            print(f"Recording {model.name} under Paddle", flush=True)
            recording.record(model, cache)


def compare(models, cache):
    """Prints the errors of each model's runs, and then of them all. Returns an exit status."""
    agreeing = 0
    runs = {}
    for model in models:
        expected = recording.read(model, cache)
        print(model.name)
        _print_errors("Paddle float32", [expected.spread])
        runs.setdefault("Paddle float32", []).append(expected.spread)
        faults = []
        for dtype, static in ways_of(model):
            way = f"{dtype} {'to_static' if static else 'eager'}"
            try:
                verdict = judge(model, expected, dtype, static)
            except Exception:
                faults.append(f"{way}: {traceback.format_exc(limit=-3)}")
                continue
            _print_errors(way + " (again)" * verdict.retries, [verdict.errors])
            runs.setdefault(way, []).append(verdict.errors)
            faults += [f"{way}: {fault}" for fault in verdict.faults[:3]]
        print(*(f"  FAILED {fault}\n" for fault in faults), sep="", end="", flush=True)
        agreeing += not faults
    print(f"\n{agreeing} of {len(models)} models agree. Over them all:")
    for way, found in runs.items():
        _print_errors(way, found)
    if any(model.feed for model in models):
        print(f"All {import_detection_code()} modules of ppdet.modeling import")
    return int(agreeing < len(models))


def _print_errors(way, runs):
    columns = ["{} {:.0e} / {:.0e}".format(group, *typical(runs, group)) for group in _GROUPS]
    print(f"  {way:18}", *columns, sep="  ")


def import_detection_code():
    """Every module but the unit tests, which build static graphs. Returns their number."""
    package = importlib.import_module("ppdet.modeling")
    modules = pkgutil.walk_packages(package.__path__, "ppdet.modeling.")
    return len(
        [importlib.import_module(each.name) for each in modules if ".tests" not in each.name]
    )


def main(side, cache, *names):
    sys.addaudithook(refuse_network)
    logging.disable(logging.WARNING)
    importlib.import_module("paddleseg.utils.logger").log_level = 0
    models = [model for model in MODELS if model.name in names]
    return {"record": record, "compare": compare}[side](models, Path(cache))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
