"""The thread pool: native threads that never take the GIL, spin briefly, and then sleep.

A job is a kernel and a number of tasks, which are cut into one consecutive share for each thread,
the caller included. So a thread tends to meet the data that it left in its own caches. When its
share is done it takes from the others', so a thread that wakes late or loses its core delays
nothing but its present task. A second caller that finds the pool busy runs its tasks alone. No
result depends on which thread ran what.
"""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.backends.cpu.runtime import machine_code
from oarlock.backends.cpu.runtime.builder import (
    ADDRESS,
    INDEX,
    Builder,
    Index,
    Pointer,
    Type,
    Value,
)
from oarlock.backends.cpu.runtime.target import host_target
from oarlock.backends.cpu.runtime.threads import thread_count

# Shared state, as offsets in an array of 64-bit words. Busy words get cache lines of their own.
_LINE = 16
_FINISHED, _BUSY = 0, _LINE
_THREADS, _ACQUIRE, _RELEASE, _YIELD = range(2 * _LINE, 2 * _LINE + 4)
_WORKERS = 3 * _LINE
# Each thread's own line, which holds all that it needs to start on its share.
_UNCLAIMED, _SHARE_END, _KERNEL, _ARGUMENTS, _ASLEEP, _STATE, _NUMBER, _LOCK = range(8)

# Long enough to bridge the Python between two kernels: about two milliseconds.
_SPINS_BEFORE_SLEEP = 2**16
_SPINS_BETWEEN_YIELDS = 2**9


def _atomic(b: Builder, operation: str, word: Pointer, operand: Index) -> Value:
    return b.emit(INDEX, f"atomicrmw {operation} {word.address}, {b.lift(operand, INDEX)} seq_cst")


def _peek(b: Builder, word: Pointer) -> Value:
    return b.emit(INDEX, f"load atomic i64, {word.address} seq_cst, align 8")


def _address(word: Value) -> Value:
    return word.convert("inttoptr", ADDRESS)


def _line_of(state: Pointer, number: Value) -> Pointer:
    return state + (number * _LINE + _WORKERS)


def _work(b: Builder, state: Pointer, worker: Value) -> None:
    """Run this thread's share, and then what is left of each other."""
    threads = state[_THREADS]
    with b.loop(worker, worker + threads) as number:
        share, done = (
            _line_of(state, b.select(number < threads, number, number - threads)),
            b.variable(0),
        )
        with b.repeat() as loop:
            loop.require(_peek(b, share + _UNCLAIMED) > 0)
            unclaimed = _atomic(b, "sub", share + _UNCLAIMED, 1)
            loop.require(unclaimed > 0)
            # The job cannot end before this task does, so only now is it safe to read.
            task = share[_SHARE_END] - unclaimed
            b.call(_address(share[_KERNEL]), None, _address(share[_ARGUMENTS]), task, worker)
            done.value += 1
        with b.when(done.value > 0):
            _atomic(b, "add", state + _FINISHED, done.value)


def _spin(b: Builder, state: Pointer, spins: Value) -> None:
    if b.target.triple.startswith("x86"):
        b.call("llvm.x86.sse2.pause", None)
    elif b.target.vector_unit == "NEON":
        b.call("llvm.aarch64.isb", None, b.constant(15, Type("i32")))
    # With more threads than cores, the thread that is being waited for needs this core.
    with b.when(divmod(spins + 1, _SPINS_BETWEEN_YIELDS)[1].equals(0)):
        b.call(_address(state[_YIELD]), Type("i32"))


def _emit_run(b: Builder) -> None:
    state = Pointer(b.parameters[0], "i64")
    _, kernel, arguments, tasks = b.parameters
    is_ours = _atomic(b, "xchg", state + _BUSY, 1).equals(0)
    with b.when(~is_ours), b.loop(0, tasks) as task:
        b.call(kernel, None, arguments, task, b.constant(0, INDEX))
    with b.when(is_ours):
        _atomic(b, "xchg", state + _FINISHED, 0)
        shares = b.minimum(state[_THREADS], tasks)
        with b.loop(0, shares) as number:
            share, end = _line_of(state, number), (number + 1) * tasks // shares
            share[_KERNEL] = kernel.convert("ptrtoint", INDEX)
            share[_ARGUMENTS] = arguments.convert("ptrtoint", INDEX)
            share[_SHARE_END] = end
            size = end - number * tasks // shares
            b.statement(f"store atomic {size}, {(share + _UNCLAIMED).address} release, align 8")
        # A worker that is falling asleep must see its share, or else its flag must be seen here.
        b.statement("fence seq_cst")
        with b.loop(1, shares) as number:
            worker = _line_of(state, number)
            with (
                b.when(_peek(b, worker + _ASLEEP) > 0),
                b.when(_atomic(b, "xchg", worker + _ASLEEP, 0) > 0),
            ):
                b.call(_address(state[_RELEASE]), None, _address(worker[_LOCK]))
        _work(b, state, b.constant(0, INDEX))
        spins = b.variable(0)
        with b.repeat() as loop:
            loop.require(_peek(b, state + _FINISHED) < tasks)
            _spin(b, state, spins.value)
            spins.value += 1
        _atomic(b, "xchg", state + _BUSY, 0)


def _emit_worker(b: Builder) -> None:
    worker = Pointer(b.parameters[0], "i64")
    state = Pointer(_address(worker[_STATE]), "i64")
    spins = b.variable(0)
    with b.repeat():
        with b.when(_peek(b, worker + _UNCLAIMED) > 0):
            _work(b, state, worker[_NUMBER])
            spins.value = 0
        _spin(b, state, spins.value)
        spins.value += 1
        with b.when(spins.value > _SPINS_BEFORE_SLEEP):
            spins.value = 0
            _atomic(b, "xchg", worker + _ASLEEP, 1)
            must_wait = b.variable(1)
            # A job may just have come. If its caller saw the flag too, a wake-up is on its way.
            with b.when(_peek(b, worker + _UNCLAIMED) > 0):
                must_wait.value = 1 - _atomic(b, "xchg", worker + _ASLEEP, 0)
            with b.when(must_wait.value > 0):
                blocking = b.constant(1, Type("i32"))
                b.call(_address(state[_ACQUIRE]), Type("i32"), _address(worker[_LOCK]), blocking)


def _compiled(name: str, parameters: list[Type], emit: Callable[[Builder], None]) -> int:
    builder = Builder(host_target(), name, parameters)
    emit(builder)
    return machine_code.load(builder.source(), builder.target, [name])[0]


class _Pool(NamedTuple):
    run: Callable[[int, bytes, int], None]
    entry: tuple[int, int]


def _start() -> _Pool:
    """Start the workers. CPython's own threads and locks are portable and need no GIL."""
    api, word = ctypes.pythonapi, ctypes.c_void_p
    new_lock = ctypes.PYFUNCTYPE(word)(("PyThread_allocate_lock", api))
    acquire = ctypes.PYFUNCTYPE(ctypes.c_int, word, ctypes.c_int)(("PyThread_acquire_lock", api))
    start_thread = ctypes.PYFUNCTYPE(ctypes.c_long, word, word)(("PyThread_start_new_thread", api))
    allocate = ctypes.PYFUNCTYPE(word, ctypes.c_size_t, ctypes.c_size_t)(("PyMem_RawCalloc", api))

    # Never freed: the workers outlive the interpreter.
    words = _WORKERS + thread_count() * _LINE
    address = allocate(words + _LINE, 8)
    address += -address % (8 * _LINE)
    state = np.ctypeslib.as_array((ctypes.c_int64 * words).from_address(address))
    services = api.PyThread_acquire_lock, api.PyThread_release_lock, ctypes.CDLL(None).sched_yield
    state[[_ACQUIRE, _RELEASE, _YIELD]] = [ctypes.cast(service, word).value for service in services]
    state[_THREADS] = thread_count()
    worker_main = _compiled("pool_worker", [ADDRESS], _emit_worker)
    for number in range(1, thread_count()):
        line = _WORKERS + number * _LINE
        lock = new_lock()
        acquire(lock, 1)
        state[[line + _STATE, line + _NUMBER, line + _LOCK]] = address, number, lock
        # If the system refuses a thread, the others take its share.
        start_thread(worker_main, address + 8 * line)
    signature = ctypes.CFUNCTYPE(None, word, word, ctypes.c_char_p, ctypes.c_int64)
    function = _compiled("pool_run", [ADDRESS] * 3 + [INDEX], _emit_run)
    return _Pool(functools.partial(signature(function), address), (function, address))


_pool: _Pool | None = None
_starting = threading.Lock()


def _started() -> _Pool:
    global _pool
    with _starting:
        _pool = _pool or _start()
        return _pool


def run(kernel: int, arguments: bytes, tasks: int) -> None:
    """Call `kernel(arguments, task, worker)` for each task, and return when all are done."""
    (_pool or _started()).run(kernel, arguments, tasks)


def entry() -> tuple[int, int]:
    """For native callers: the address of `run`, and an argument to put before its others."""
    return (_pool or _started()).entry


def _forget_after_fork() -> None:
    """Threads do not survive a fork, so the child starts its own when it needs them."""
    global _pool, _starting
    _pool, _starting = None, threading.Lock()
    thread_count.cache_clear()


os.register_at_fork(after_in_child=_forget_after_fork)
