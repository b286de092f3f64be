"""Averaging gradients across ranks while backward runs.

No gradient is known to be final until the outermost backward ends. So a bucket is averaged on a
guess, as a copy, once its gradients have had as many additions as in the pass before. At the end
the ranks agree on which gradients exist and which copies have gone stale, and send those again.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol
from weakref import ref

import numpy as np

from oarlock.backends.mpi import transfers
from oarlock.backends.mpi.channel import Channel
from oarlock.backends.mpi.transfers import Transfer
from oarlock.core import pass_end
from oarlock.core.known_values import is_tracing
from oarlock.core.mode import current_mode
from oarlock.core.mutation import count_writes
from oarlock.core.node import Leaf, Node
from oarlock.core.tensor import Tensor
from oarlock.distributed.buckets import Bucket, Slot, fill_buckets
from oarlock.foundation.job import JobError

_serial_numbers = itertools.count()


class _Version(NamedTuple):
    """Tells whether a gradient has changed, by backward or by the program's own hand."""

    grad: ref[Tensor] | None
    writes: int

    @classmethod
    def of(cls, leaf: Leaf) -> _Version:
        return cls(None, 0) if leaf.grad is None else cls(ref(leaf.grad), count_writes(leaf.grad))

    def is_current(self, leaf: Leaf) -> bool:
        if self.grad is None or leaf.grad is None:
            return self.grad is None and leaf.grad is None
        return self.grad() is leaf.grad and self.writes == count_writes(leaf.grad)


class Averaging:
    """One round over some buckets. Every rank sends them in the same order."""

    def __init__(self, channel: Channel, buckets: Sequence[Bucket], caller: str) -> None:
        self._channel, self._buckets, self._caller = channel, buckets, caller
        self._sent: list[Transfer] = []
        self._versions: list[list[_Version]] = []

    def send_while(self, is_ready: Callable[[Bucket], bool]) -> None:
        for bucket in self._buckets[len(self._sent) :]:
            if not is_ready(bucket):
                break
            self._versions.append([_Version.of(slot.leaf) for slot in bucket.slots])
            self._sent.append(bucket.start_average(self._channel, self._caller))
            transfers.progress()

    def finish(self) -> None:
        """Leave the mean in each `.grad` that any rank has. The others stay None."""
        self.send_while(lambda bucket: True)
        facts = [
            (slot.has_gradient(), not version.is_current(slot.leaf))
            for bucket, versions in zip(self._buckets, self._versions, strict=True)
            for slot, version in zip(bucket.slots, versions, strict=True)
        ]
        what = f"{self._caller} of {len(facts)} gradients"
        agreed = self._channel.sum_in_place(what, np.array(facts, np.uint8), "MAX").wait()
        rows = iter(agreed.tolist())
        exists = []
        for index, bucket in enumerate(self._buckets):
            has_gradient, is_stale = zip(*itertools.islice(rows, len(bucket.slots)), strict=True)
            exists.append(has_gradient)
            if any(is_stale):
                self._sent[index] = bucket.start_average(self._channel, self._caller)
        for bucket, transfer, chosen in zip(self._buckets, self._sent, exists, strict=True):
            bucket.deliver(transfer.wait(), chosen)


class Replica(Protocol):
    def channel(self) -> Channel: ...

    def slots(self) -> list[Slot]: ...

    def count_updates(self) -> int: ...


class Reducer:
    """Runs an `Averaging` in each backward pass that follows a forward of its model."""

    def __init__(self, replica: Replica, bucket_bytes: tuple[float, float]) -> None:
        self.order = next(_serial_numbers)
        self.pauses = 0
        self._replica, self._bucket_bytes = replica, bucket_bytes
        self._follows_forward = self._is_in_a_graph = False
        # The parameters' updates by the end of the latest pass, if no forward has come since.
        self._updates: int | None = None
        self._slots: list[Slot] = []
        self._buckets: list[Bucket] = []
        self._averaging: Averaging | None = None
        self._additions: Counter[Node] = Counter()
        self._expected: Counter[Node] = Counter()

    def note_forward(self) -> None:
        if is_tracing():
            # A graph will repeat the forward without telling, so every backward may follow one.
            self._is_in_a_graph = True
        elif current_mode().recording:
            self._follows_forward, self._updates = not self.pauses, None

    def watch_parameter(self, leaf: Leaf) -> None:
        leaf.watch().listeners.append(self._reach_parameter)

    def watch_output(self, node: Node) -> None:
        """Any backward through this node is averaged, even one that then meets no parameter."""
        node.watch().listeners.append(lambda _: self._begin(is_due=True))

    def _reach_parameter(self, leaf: Node) -> None:
        # One forward may have several backwards, and that of a gradient penalty or a side loss
        # misses the outputs. So the forward counts until the parameters are updated.
        if self._averaging is None and self._follows_forward and self._updates is not None:
            self._follows_forward = self._updates == self._replica.count_updates()
        self._begin(self._follows_forward or self._is_in_a_graph)
        if self._averaging is not None:
            self._additions[leaf] += 1
            self._averaging.send_while(self._looks_final)
            transfers.progress()

    def _begin(self, is_due: bool) -> None:
        if self._averaging is not None and not pass_end.is_enlisted(self):
            raise JobError(
                "DataParallel: an earlier backward pass failed halfway, or still runs on another "
                "thread, so this rank is out of step with the others"
            )
        if self._averaging is not None or self.pauses or not is_due:
            return
        channel = self._replica.channel()
        if (slots := self._replica.slots()) != self._slots:
            self._slots, self._buckets = slots, fill_buckets(slots, *self._bucket_bytes)
            self._expected = Counter(slot.leaf for slot in slots)
        self._averaging = Averaging(channel, self._buckets, "DataParallel's average")
        self._additions = Counter()
        pass_end.enlist(self)

    def _looks_final(self, bucket: Bucket) -> bool:
        return all(self._additions[slot.leaf] >= self._expected[slot.leaf] for slot in bucket.slots)

    def finish(self) -> None:
        assert self._averaging is not None
        self._averaging.finish()
        self._expected, self._averaging = self._additions, None
        self._updates = self._replica.count_updates()
