"""Some ranks, and the transfers between them. Each method starts one and returns at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from oarlock.backends.mpi import transfers
from oarlock.backends.mpi.reductions import Reduction
from oarlock.backends.mpi.transfers import HEADER, Exchange, Transfer, header_of, text_of
from oarlock.backends.mpi.watch import Need, Watch
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.foundation.job import name_ranks


class Link(NamedTuple):
    """What a channel of several ranks has, and one of a single rank does without."""

    mpi: Any
    watch: Watch
    # Two communicators, since a rank may send a header before or after an earlier one's data.
    headers: Any
    data: Any


class Channel:
    """A `root` or a `peer` is a position in `ranks`. Inputs are copied, unless a method says so."""

    def __init__(
        self, name: str, ranks: Sequence[int], position: int, link: Link | None, timeout: float
    ) -> None:
        self.name, self.ranks, self.position, self.size = name, list(ranks), position, len(ranks)
        self.link, self.timeout = link, timeout
        self.collectives = 0
        self._peers = [rank for rank in ranks if rank != ranks[position]]
        # The latest receive from each peer, and under None the latest collective, while in flight.
        self._latest: WeakValueDictionary[int | None, Exchange] = WeakValueDictionary()

    def subset(self, name: str, ranks: Sequence[int], timeout: float) -> Channel | None:
        """A new channel, or None on a rank that is not among `ranks`. All ranks here call it."""
        # MPI's call below cannot be watched, so make sure first that all are on their way to it.
        self.barrier(f"making a group of ranks {list(ranks)}").wait()
        if (own := self.ranks[self.position]) not in ranks:
            return None
        link = None
        if self.link is not None and len(ranks) > 1:
            members = self.link.data.group.Incl([self.ranks.index(rank) for rank in ranks])
            comm = self.link.data.Create_group(members)
            link = self.link._replace(headers=comm, data=comm.Dup())
        return Channel(name, ranks, ranks.index(own), link, timeout)

    def barrier(self, what: str = "barrier") -> Transfer:
        nothing = np.empty(0, np.uint8)
        return self._collective(what, nothing, nothing, lambda link: link.mpi.REQUEST_NULL)

    def sum_in_place(self, what: str, x: Array, mpi_op: str = "SUM") -> Transfer:
        """Reduce dense memory that nothing touches meanwhile, with no copy."""

        def start(link: Link) -> Any:
            return link.data.Iallreduce(link.mpi.IN_PLACE, x, getattr(link.mpi, mpi_op))

        return self._collective(what, x, x, start)

    def all_reduce(self, x: Array, reduction: str, label: str = "") -> Transfer:
        rule = Reduction("all_reduce", reduction, x.dtype)
        what = f"all_reduce({reduction}) of {_type_of(x)}{label}"
        return self._decoded(self.sum_in_place(what, rule.encode(x), rule.mpi_name), rule)

    def reduce(self, x: Array, reduction: str, root: int) -> Transfer:
        """Ranks other than the root get their own input back."""
        rule = Reduction("reduce", reduction, x.dtype)
        sent = rule.encode(x)
        out = sent.copy()
        transfer = self._collective(
            f"reduce({reduction}) of {_type_of(x)} to rank {self.ranks[root]}",
            sent,
            out,
            lambda link: link.data.Ireduce(sent, out, getattr(link.mpi, rule.mpi_name), root),
        )
        return self._decoded(transfer, rule, self.size if self.position == root else 1)

    def reduce_scatter(self, stacked: Array, reduction: str) -> Transfer:
        rule = Reduction("reduce_scatter", reduction, stacked.dtype)
        sent = rule.encode(stacked)
        out = np.empty(sent.shape[1:], sent.dtype)
        transfer = self._collective(
            f"reduce_scatter({reduction}) of {_type_of(stacked)}",
            sent,
            out,
            lambda link: link.data.Ireduce_scatter_block(
                sent, out, getattr(link.mpi, rule.mpi_name)
            ),
        )
        return self._decoded(transfer, rule)

    def broadcast(self, x: Array, root: int, what: str = "broadcast") -> Transfer:
        out = _copy(x)
        what = f"{what} of {_type_of(x)} from rank {self.ranks[root]}"
        return self._collective(what, out, out, lambda link: link.data.Ibcast(_bytes(out), root))

    def all_gather(self, x: Array, what: str = "all_gather") -> Transfer:
        """The result has a row for each rank."""
        sent, out = _copy(x), np.empty((self.size, *x.shape), x.dtype)
        return self._collective(
            f"{what} of {_type_of(x)}",
            sent,
            out,
            lambda link: link.data.Iallgather(_bytes(sent), _bytes(out)),
        )

    def gather(self, x: Array, root: int) -> Transfer:
        """The result has a row for each rank on the root, and none elsewhere."""
        sent = _copy(x)
        out = np.empty((self.size if self.position == root else 0, *x.shape), x.dtype)
        return self._collective(
            f"gather of {_type_of(x)} to rank {self.ranks[root]}",
            sent,
            out,
            lambda link: link.data.Igather(_bytes(sent), _bytes(out), root),
        )

    def scatter(
        self, stacked: Array | None, like: Array, root: int, what: str = "scatter"
    ) -> Transfer:
        """Only the root has `stacked`, with a row like `like` for each rank."""
        out = np.empty(like.shape, like.dtype)
        sent = out[None][:0] if stacked is None else _copy(stacked)
        return self._collective(
            f"{what} of {_type_of(like)} from rank {self.ranks[root]}",
            sent,
            out,
            lambda link: link.data.Iscatter(_bytes(sent), _bytes(out), root),
        )

    def all_to_all(self, flat: Array, sent: Sequence[int], received: Sequence[int]) -> Transfer:
        """Deal out runs of `flat`. `sent` and `received` count the elements for each rank."""
        source, out = _copy(flat), np.empty(sum(received), flat.dtype)
        own = self.position
        balance = sum(
            hash((own, peer, sent[peer])) % 2**32 - hash((peer, own, received[peer])) % 2**32
            for peer in range(self.size)
        )

        def start(link: Link) -> Any:
            sizes = ([count * flat.itemsize for count in counts] for counts in (sent, received))
            return link.data.Ialltoallv([_bytes(source), next(sizes)], [_bytes(out), next(sizes)])

        if self.link is None and balance:
            raise invalid("alltoall", f"room for the {sent[0]} elements that it sends", received[0])
        return self._collective(f"alltoall of {flat.dtype}", source, out, start, balance)

    def send(self, x: Array, peer: int, what: str = "") -> Transfer:
        link, sent = self._link_to(peer), _copy(x)
        own, other = self.ranks[self.position], self.ranks[peer]
        with transfers.lock:
            number = link.watch.count((self.name, "send", own, other))
            header = header_of(what + _type_of(x))
            # Both go at once: the receiver looks at the header before it accepts the data.
            requests = (
                link.headers.Isend(_bytes(header), peer),
                link.data.Issend(_bytes(sent), peer),
            )
            return Exchange(
                link.watch,
                Need(f"send to rank {other}", [other], (self.name, "recv", own, other), number),
                self.timeout,
                headers=requests[0],
                disagreement=lambda: None,
                start=lambda: requests[1],
                result=lambda: sent,
                after=None,
            )

    def receive(self, like: Array, peer: int, what: str = "") -> Transfer:
        link, out = self._link_to(peer), np.empty(like.shape, like.dtype)
        own, other = self.ranks[self.position], self.ranks[peer]
        header, expected = np.empty(1, HEADER), header_of(what + _type_of(like))

        def disagreement() -> str | None:
            if np.array_equal(header, expected):
                return None
            return (
                f"recv: rank {other} sends {text_of(header[0])}, "
                f"and rank {own} expects {text_of(expected[0])}"
            )

        with transfers.lock:
            number = link.watch.count((self.name, "recv", other, own))
            exchange = self._latest[peer] = Exchange(
                link.watch,
                Need(f"recv from rank {other}", [other], (self.name, "send", other, own), number),
                self.timeout,
                headers=link.headers.Irecv(_bytes(header), peer),
                disagreement=disagreement,
                start=lambda: link.data.Irecv(_bytes(out), peer),
                result=lambda: out,
                after=self._latest.get(peer),
            )
        return exchange

    def _link_to(self, peer: int) -> Link:
        if self.link is None or peer == self.position:
            raise invalid("send and recv", "another rank", f"rank {self.ranks[peer]} itself")
        return self.link

    def _collective(
        self, what: str, sent: Array, out: Array, start: Callable[[Link], Any], balance: int = 0
    ) -> Transfer:
        if (link := self.link) is None:
            if out is not sent:
                out[...] = sent.reshape(out.shape)
            return Transfer(lambda: out)
        own, headers = header_of(what, balance), np.empty(self.size, HEADER)
        with transfers.lock:
            self.collectives = link.watch.count(self.name)
            exchange = self._latest[None] = Exchange(
                link.watch,
                Need(what, self._peers, self.name, self.collectives),
                self.timeout,
                headers=link.headers.Iallgather(_bytes(own), _bytes(headers)),
                disagreement=lambda: self._disagreement(headers),
                start=lambda: start(link),
                result=lambda: out,
                after=self._latest.get(None),
            )
        return exchange

    def _disagreement(self, headers: Array) -> str | None:
        if (headers["text"] == headers["text"][0]).all():
            if not headers["balance"].sum():
                return None
            return f"{text_of(headers[0])}: a rank sends another size than its receiver expects"
        callers = defaultdict(list)
        for rank, header in zip(self.ranks, headers, strict=True):
            callers[text_of(header)].append(rank)
        calls = "; ".join(f"{name_ranks(ranks)}: {text}" for text, ranks in callers.items())
        return f"The ranks need to make the same call, and they make these. {calls}"

    def _decoded(self, transfer: Transfer, rule: Reduction, ranks: int = 0) -> Transfer:
        return transfer.then(lambda received: rule.decode(received, ranks or self.size))


def _copy(x: Array) -> Array:
    return np.array(x, order="C")


def _bytes(dense: Array) -> Array:
    return dense.reshape(-1).view(np.uint8)


def _type_of(x: Array) -> str:
    """Axes of one element are left out: they do not change what an element means."""
    return f"{x.dtype}{[size for size in x.shape if size != 1]}"
