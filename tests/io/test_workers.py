import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from oarlock import io
from oarlock.backends.cpu.runtime.threads import thread_count

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")


class Calling(io.Dataset):
    def __init__(self, function, length=8):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


class Shards(io.IterableDataset):
    def __iter__(self):
        info = io.get_worker_info()
        assert info.dataset is self
        return iter(range(10 * info.id, 10 * info.id + (5, 1, 3)[info.id]))


def values(loader):
    return [batch.tolist() for batch in loader]


def open_files():
    return set(os.listdir("/proc/self/fd"))


@pytest.fixture(autouse=True)
def leaves_nothing_behind():
    before = open_files()
    yield
    assert not multiprocessing.active_children()
    assert len(open_files()) <= len(before)


@pytest.mark.parametrize("use_shared_memory", [True, False])
def test_batches_equal_those_made_in_the_main_process(use_shared_memory):
    def sample(index):
        return {
            "image": np.full((3, 100, 100), index, "float32").T,
            "half": paddle.full([2], index, "bfloat16"),
            "nothing": np.zeros((0, 2)),
            "rest": (index, index > 2, f"name {index}"),
        }

    dataset, options = Calling(sample, 11), {"use_shared_memory": use_shared_memory}
    ours = list(io.DataLoader(dataset, batch_size=2, num_workers=2, **options))
    for batch, wanted in zip(ours, io.DataLoader(dataset, batch_size=2), strict=True):
        assert batch["rest"][2] == wanted["rest"][2]
        for pick in (
            lambda b: b["image"],
            lambda b: b["half"],
            lambda b: b["nothing"],
            lambda b: b["rest"][0],
        ):
            assert (pick(batch).dtype, pick(batch).shape) == (
                pick(wanted).dtype,
                pick(wanted).shape,
            )
            assert (pick(batch).scale_(2) == pick(wanted) * 2).all()


def test_large_requests_and_unbatched_samples():
    loader = io.DataLoader(range(200_000), batch_size=100_000, num_workers=1, collate_fn=sum)
    assert sum(loader) == sum(range(200_000))
    samples = [np.array(1.5), np.array(2.5)]
    assert values(io.DataLoader(samples, batch_size=None, num_workers=3)) == [1.5, 2.5]


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_take_turns_at_an_iterable_dataset(persistent):
    loader = io.DataLoader(Shards(), batch_size=2, num_workers=3, persistent_workers=persistent)
    next(iter(loader))
    assert values(loader) == values(loader) == [[0, 1], [10], [20, 21], [2, 3], [22], [4]]


def test_draws_repeat_with_the_seed_and_differ_between_workers_and_passes():
    draws = Calling(lambda _: np.array([random.random(), np.random.rand(), paddle.rand([]).item()]))
    loader = io.DataLoader(draws, batch_size=2, num_workers=2, shuffle=True)
    paddle.seed(1)
    first, second = values(loader), values(loader)
    paddle.seed(1)
    assert values(loader) == first
    assert len(np.unique([first, second])) == 2 * 8 * 3


def test_workers_are_prepared_once_and_use_one_thread():
    prepared = []

    def sample(_):
        info = io.get_worker_info()
        return np.array([info.id, info.num_workers, thread_count(), *prepared, os.getpid()])

    options = {"worker_init_fn": prepared.append, "persistent_workers": True}
    loader = io.DataLoader(Calling(sample, 2), batch_size=None, num_workers=2, **options)
    seen = values(loader)
    assert [each[:-1] for each in seen] == [[0, 2, 1, 0], [1, 2, 1, 1]]
    assert values(loader) == seen


def test_passes_may_overlap_or_be_broken_off():
    loader = io.DataLoader(range(5), num_workers=2, persistent_workers=True)
    assert [(a.item(), b.item()) for a, b in zip(loader, loader, strict=True)] == [
        (n, n) for n in range(5)
    ]
    next(iter(loader))
    assert values(loader) == [[n] for n in range(5)]


def test_an_error_arrives_in_its_turn_with_its_traceback():
    batches = iter(io.DataLoader(Calling(lambda index: {0: 7, 1: 8}[index]), num_workers=2))
    assert [next(batches).item(), next(batches).item()] == [7, 8]
    with pytest.raises(KeyError, match=r"(?s)2.*worker 0.*in __getitem__"):
        next(batches)


def local_error(_):
    class Local(Exception):
        pass

    raise Local("no luck")


def stop(_):
    raise StopIteration


@pytest.mark.parametrize(
    ("sample", "options", "error", "message"),
    [
        (local_error, {}, RuntimeError, "Local: no luck"),
        (stop, {}, RuntimeError, "StopIteration"),
        (int, {"worker_init_fn": lambda _: 1 / 0}, ZeroDivisionError, "worker 0"),
        (int, {"collate_fn": lambda _: (n for n in ())}, TypeError, "cannot pickle"),
        (lambda _: os._exit(3), {}, RuntimeError, r"worker \d .* exited with code 3"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "killed by signal 9"),
        (lambda _: time.sleep(600), {"timeout": 0.05}, TimeoutError, "no batch in 0.05 s"),
    ],
)
def test_failures_surface(sample, options, error, message):
    with pytest.raises(error, match=message):
        list(io.DataLoader(Calling(sample), num_workers=2, persistent_workers=True, **options))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


STUCK = """
import atexit, os, time
from oarlock import io

class Stuck(io.Dataset):
    __len__ = lambda self: 4
    __getitem__ = lambda self, index: os.getpid() if index < 2 else time.sleep(600)

atexit.register(print, "exit handler")
for pid in io.DataLoader(Stuck(), num_workers=2):
    print(pid.item(), flush=True)
"""


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_workers_end_with_their_parent(ending):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STUCK], start_new_session=True, **pipes) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(2)]
        if ending == "kill":
            parent.kill()
        else:
            os.killpg(parent.pid, signal.SIGINT)
        out, err = parent.communicate(timeout=120)  # Returns when the workers let go of the pipes.
    deadline = time.monotonic() + 60
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert (out.count("exit handler"), err.count("Traceback")) == (
        (0, 0) if ending == "kill" else (1, 1)
    )


def test_workers_run_none_of_the_parents_exit_handlers(python):
    assert python("-c", STUCK.replace("self: 4", "self: 2")).stdout.count("exit handler") == 1
