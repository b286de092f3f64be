"""Trains for ever, but for what its argument makes rank 1 do."""

import itertools
import os
import signal
import sys
import threading
import time

import oarlock as paddle
from oarlock import distributed as dist

fault, rank = sys.argv[1], dist.get_rank()
if fault == "never_joins" and rank == 1:
    sys.exit()
model = paddle.DataParallel(paddle.nn.Linear(4, 4))
for step in itertools.count():
    if step == 1 and fault == "killed" and rank == 0:
        print("half a line", end="", file=sys.stderr)
    if step == 2:
        print("training", flush=True)
    if step == 2 and rank == 1:
        if fault == "raises":
            threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
            raise KeyError("bad sample")
        if fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "stalls":
            time.sleep(600)
        if fault == "out_of_batches":
            break
        if fault == "moves_on":
            dist.barrier()
    if step == 2 and fault == "other_shape":
        dist.all_reduce(paddle.zeros([2 + rank]))
    try:
        model(paddle.ones([2, 4])).sum().backward()
        time.sleep(0.01)
    except KeyboardInterrupt:
        print("saving", flush=True)
        raise
