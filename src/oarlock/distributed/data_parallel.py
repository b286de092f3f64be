"""`DataParallel`."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from oarlock.core.known_values import is_tracing
from oarlock.core.tensor import Tensor
from oarlock.distributed.buckets import LARGEST_BUCKET
from oarlock.distributed.groups import Group
from oarlock.distributed.synchronizer import Synchronizer
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.nn.layer import Layer
from oarlock.nn.layer_saving import StateDict
from oarlock.nn.state import Mismatches
from oarlock.tensor.arguments import number

__all__ = ["DataParallel"]

_OP = "DataParallel"
_MEGABYTE = 2**20


class DataParallel(Layer):
    """Keeps a model's replicas equal: each `backward` leaves the mean of the ranks' gradients.

    The buffer sizes bound, in megabytes, the gradients that travel together. Parameters that some
    or all ranks do not use are found whatever `find_unused_parameters` says.
    """

    def __init__(
        self,
        layers: Layer,
        strategy: Group | None = None,
        comm_buffer_size: float = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        if not isinstance(layers, Layer):
            raise wrong_type(_OP, "a Layer", type(layers).__name__)
        # Older programs pass what `init_parallel_env` returned, which says only what is known.
        if strategy is not None and not (isinstance(strategy, Group) and strategy.id == 0):
            raise unsupported(_OP, "a strategy other than the result of init_parallel_env")
        sizes = [number(_OP, "a buffer size", s) for s in (last_comm_buffer_size, comm_buffer_size)]
        if not min(sizes) >= 0:
            raise invalid(_OP, "buffer sizes that are not negative", sizes)
        super().__init__(layers.full_name() + "_data_parallel")
        self._layers = layers
        self.training = layers.training
        self.group = group
        self.find_unused_parameters = find_unused_parameters
        self.last_comm_buffer_size, self.comm_buffer_size = (s * _MEGABYTE for s in sizes)
        first, other = (min(size * _MEGABYTE, LARGEST_BUCKET) for size in sizes)
        self._synchronizer = Synchronizer(layers, group, (first, other))
        self._synchronizer.connect()

    def __call__(self, /, *inputs: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return super().__call__(*inputs, **kwargs)
        return self._synchronizer.call(super().__call__, inputs, kwargs)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Call the wrapped model."""
        self._synchronizer.note_forward()
        return self._layers(*inputs, **kwargs)

    def no_sync(self) -> contextlib.AbstractContextManager[None]:
        """Let gradients accumulate on each rank. The next backward outside averages the totals."""
        return self._synchronizer.paused()

    def scale_loss(self, loss: Tensor) -> Tensor:
        """The loss as it is, since gradients are averaged. Older programs call this."""
        return loss

    def apply_collective_grads(self) -> None:
        """Nothing is left to do after `backward`. Older programs call this."""

    def state_dict(  # type: ignore[override]
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
    ) -> StateDict:
        """The wrapped model's state, under its own keys."""
        return self._layers.state_dict(destination, include_sublayers, structured_name_prefix)

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Load into the wrapped model."""
        return self._layers.set_state_dict(state_dict, use_structured_name)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Mismatches:
        """Load into the wrapped model."""
        return self._layers.load_state_dict(state_dict, strict, assign)

    set_dict = load_dict = set_state_dict
