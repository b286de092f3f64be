"""What a collective returns, and how its result reaches the caller's tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from oarlock.backends import devices
from oarlock.backends.mpi import transfers
from oarlock.backends.mpi.transfers import Transfer
from oarlock.core.convert import array_of
from oarlock.core.known_values import require_eager
from oarlock.core.mutation import overwrite
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, wrong_type

# Tasks that nobody has waited for yet, with the tensors that they will write.
_open: dict[Task, Sequence[Tensor]] = {}


class Task:
    """A transfer under way. Its tensors get their values in `wait`, or when `is_completed`."""

    def __init__(
        self,
        transfer: Transfer | None = None,
        targets: Sequence[Tensor] = (),
        deliver: Callable[[Array], None] | None = None,
    ) -> None:
        self._transfer, self._deliver = transfer, deliver
        if transfer is not None and targets:
            _open[self] = targets

    def wait(self, timeout: None = None) -> bool:
        """Block until the result is in place."""
        if timeout is not None:
            raise invalid("wait", "the group's own timeout, set in new_group", timeout)
        if self._transfer is not None:
            result = self._transfer.wait()
            _open.pop(self, None)
            deliver, self._transfer, self._deliver = self._deliver, None, None
            if deliver is not None:
                deliver(result)
        return True

    def is_completed(self) -> bool:
        """Whether the result is in place. It lets the transfer advance."""
        transfers.progress()
        return self._transfer is None or (self._transfer.is_done and self.wait())

    synchronize = wait


def task_for(
    op: str,
    transfer: Transfer,
    targets: Sequence[Tensor],
    sync_op: bool,
    split: Callable[[Array], Sequence[Array] | Array] = lambda whole: [whole],
) -> Task:
    """A task that stores the parts of the transfer's result in `targets`."""

    def deliver(result: Array) -> None:
        for target, part in zip(targets, split(result), strict=True):
            store(op, target, wrap(np.asarray(part)))

    task = Task(transfer, targets, deliver if targets else None)
    if sync_op or transfer.is_done:
        task.wait()
    return task


def store(op: str, target: Tensor, value: Tensor) -> None:
    """Graphs that saved the tensor keep its old value, and gradients ignore the change."""
    if value._data.shape != target._data.shape:
        value = value.reshape(target.shape)
    overwrite(op, target, value, spare_graphs=True)


def finish_writes_to(tensor: Tensor) -> None:
    for task, targets in list(_open.items()):
        if any(target is tensor for target in targets):
            task.wait()


def data_of(op: str, tensor: object) -> Array:
    """The memory to send, once earlier transfers into it have arrived."""
    if not isinstance(tensor, Tensor):
        raise wrong_type(op, "a Tensor", type(tensor).__name__)
    require_eager(op)
    finish_writes_to(tensor)
    # The host's memory is what every MPI can send.
    return devices.gpu().pinned_copy(tensor._data) if tensor.is_cuda else array_of(op, tensor)


def list_of(op: str, tensors: object, count: int) -> list[Array]:
    """The memory of one tensor for each rank, all of one dtype."""
    if not isinstance(tensors, list | tuple):
        raise wrong_type(op, "a list of tensors", type(tensors).__name__)
    if len(tensors) != count:
        raise invalid(op, f"a tensor for each of {count} ranks", len(tensors))
    arrays = [data_of(op, tensor) for tensor in tensors]
    if len(kinds := {str(array.dtype) for array in arrays}) > 1:
        raise wrong_type(op, "tensors of one dtype", sorted(kinds))
    return arrays


def require_like(op: str, arrays: Sequence[Array], like: Array) -> None:
    for array in arrays:
        if (array.squeeze().shape, array.dtype) != (like.squeeze().shape, like.dtype):
            got = f"{array.dtype}{list(array.shape)}"
            raise invalid(op, f"tensors like {like.dtype}{list(like.shape)}", got)
