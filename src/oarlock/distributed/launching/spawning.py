"""`spawn`: running a function on several ranks."""

from __future__ import annotations

import atexit
import contextlib
import pickle
import queue
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from oarlock.backends.cpu.runtime.threads import usable_cores
from oarlock.distributed.groups import require_backend
from oarlock.foundation import job
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.tensor.arguments import integer

__all__ = ["spawn"]

# It takes the parent's path first, which may be the only one that leads to Oarlock.
_ENTRY = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import run_rank; run_rank()"


def spawn(
    func: Callable[..., Any],
    args: Iterable[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> SpawnedJob:
    """Call `func(*args)` on `nprocs` new ranks: by default, one for each of `gpus`, or core.

    Both are pickled, so each rank imports the main module again. With `daemon`, a job that has not
    been joined ends with this process.
    """
    # Every `import oarlock` loads this module.
    from oarlock.distributed.launching.plan import parse_gpus

    require_backend("spawn", options.pop("backend", None))
    if options.pop("start_method", "spawn") not in ("spawn", None):
        raise unsupported("spawn", "a start_method other than 'spawn'")
    gpus = parse_gpus("spawn", options.pop("gpus", None))
    for name, value in options.items():
        if value is not None:
            raise unsupported("spawn", f"the option {name!r}")
    if (ranks := integer("spawn", "nprocs", nprocs)) == -1:
        ranks = len(gpus) or usable_cores()
    if ranks < 1:
        raise invalid("spawn", "nprocs of 1 or more, or -1", nprocs)
    try:
        call = pickle.dumps((func, tuple(args)))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise wrong_type("spawn", "a top-level function and arguments to pickle", error) from None
    spawned = SpawnedJob(call, ranks, gpus)
    if join:
        spawned.supervise()
        spawned.join()
    else:
        spawned.supervise_in_background(daemon)
    return spawned


class SpawnedJob:
    """What `spawn` returns. After `join`, `return_queues[rank].get()` is that rank's result."""

    def __init__(self, call: bytes, ranks: int, gpus: Sequence[int] = ()) -> None:
        from multiprocessing.spawn import get_preparation_data

        from oarlock.distributed.launching.output import Output
        from oarlock.distributed.launching.plan import Plan
        from oarlock.distributed.launching.supervisor import Supervisor

        self.return_queues: list[queue.SimpleQueue[Any]] = [
            queue.SimpleQueue() for _ in range(ranks)
        ]
        self._has_ended = threading.Event()
        self._error: Exception | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="oarlock-spawn-")
        preparation = get_preparation_data("rank")
        del preparation["authkey"]
        preparation["is_aliased"] = sys.modules.get("paddle") is sys.modules["oarlock"]
        Path(self._folder.name, "call").write_bytes(pickle.dumps((preparation, call)))
        self._output = Output(None, labels_first_rank=True)
        command = [sys.executable, "-c", _ENTRY, self._folder.name, *preparation["sys_path"]]
        self._supervisor = Supervisor(Plan(command, ranks, gpus=gpus), self._output)

    def supervise(self) -> None:
        try:
            with self._folder as folder:
                if (failure := self._supervisor.run()) is not None:
                    last = "" if failure.rank is None else self._output.last_errors(failure.rank)
                    raise job.JobError(f"spawn: {failure.message}\n{last}".rstrip())
                for rank, results in enumerate(self.return_queues):
                    path = Path(folder, str(rank))
                    results.put(pickle.loads(path.read_bytes()) if path.exists() else None)
        except Exception as error:
            self._error = error
        finally:
            self._has_ended.set()

    def supervise_in_background(self, daemon: bool) -> None:
        def supervise() -> None:
            with contextlib.suppress(KeyboardInterrupt):
                self.supervise()

        # Python would wait for any other kind of thread, even after Ctrl-C.
        threading.Thread(target=supervise, daemon=True).start()
        atexit.register(self._end_with_this_process, daemon)

    def _end_with_this_process(self, daemon: bool) -> None:
        try:
            if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
                self._supervisor.interrupt()  # The terminal's signal does not reach the ranks.
            elif daemon:
                return
            self._has_ended.wait()
        finally:
            self._supervisor.kill()

    def join(self, timeout: float | None = None) -> bool:
        """Whether the job has ended within `timeout` seconds. If it has failed, this raises."""
        has_ended = self._has_ended.wait(timeout)
        if self._error is not None:
            raise self._error
        return has_ended


def run_rank() -> None:
    from multiprocessing.spawn import prepare

    folder = Path(sys.argv[1])
    preparation, call = pickle.loads((folder / "call").read_bytes())
    if preparation["is_aliased"]:
        sys.modules["oarlock"].as_paddle()
    prepare(preparation)
    func, args = pickle.loads(call)
    result = pickle.dumps(func(*args))
    (folder / str(job.rank())).write_bytes(result)
