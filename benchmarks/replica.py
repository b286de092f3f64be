"""One rank of the data-parallel benchmark. It runs the turns that arrive on its own named pipe."""

import functools
import importlib
import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.networks import MODELS

STEPS_PER_TURN = 4


def _oarlock(folder, form):
    dist = importlib.import_module("paddle.distributed")
    build = functools.partial(_models("paddle").whole_model, MODELS["resnet18"], form)
    return dist.get_rank(), build(), build(wrap=dist.DataParallel)


def _torch(folder, megabytes):
    torch, rank = importlib.import_module("torch"), int(os.environ["RANK"])
    store = (folder / "store").as_uri()
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
    wrap = functools.partial(
        torch.nn.parallel.DistributedDataParallel,
        bucket_cap_mb=int(megabytes),
        broadcast_buffers=False,
        gradient_as_bucket_view=True,
        static_graph=True,
    )
    build = functools.partial(_models("torch").whole_model, MODELS["resnet18"], channels_last=True)
    return rank, build(), build(wrap=wrap)


def _models(framework):
    return importlib.import_module(f"benchmarks.{framework}_models")


def _seconds(step):
    step()  # Lines the ranks up, and warms the caches.
    times = []
    for _ in range(STEPS_PER_TURN):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.mean(times)


def main(folder, framework, setting):
    rank, plain, parallel = {"oarlock": _oarlock, "torch": _torch}[framework](Path(folder), setting)
    for step in (plain, parallel):
        step()
        *_, loss, gradient = step()
    with open(f"{folder}/to.{rank}") as turns, open(f"{folder}/from.{rank}", "w", 1) as replies:
        norm = float(np.linalg.norm(gradient.detach().numpy()))
        print(json.dumps([float(loss), norm]), file=replies)
        for turn in turns:
            print(_seconds(parallel if turn.strip() == "together" else plain), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
