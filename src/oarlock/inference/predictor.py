"""Running a model on named inputs."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from oarlock.autograd import no_grad
from oarlock.backends import devices
from oarlock.backends.cpu.runtime.threads import limit_threads, thread_count
from oarlock.core import tensor as core
from oarlock.core.transfer import transferred
from oarlock.foundation.dtypes import FLOAT32, numpy_dtype
from oarlock.foundation.errors import invalid, out_of_range, unmet_precondition, wrong_type
from oarlock.inference.config import Config
from oarlock.inference.handles import Tensor
from oarlock.jit.saving.translated_layer import TranslatedLayer
from oarlock.tensor.devices import resolved


class Predictor:
    """A model's `forward`, with a handle for each input and output. Give each thread a `clone`."""

    def __init__(self, config: Config, /) -> None:
        if not isinstance(config, Config):
            raise wrong_type("create_predictor", "a Config", type(config).__name__)
        if config._threads is not None and not limit_threads(config._threads):
            message = (
                f"create_predictor: cannot keep to {config._threads} thread(s), since this process "
                f"already computes with {thread_count()}. Set OMP_NUM_THREADS before it starts"
            )
            warnings.warn(message, stacklevel=3)
        with devices.using(device := resolved("create_predictor", config._device_name())):
            self._attach(config._load(), device)

    def _attach(self, layer: TranslatedLayer, device: devices.Device) -> None:
        specs, output_names = layer._interface()
        self._layer, self._device = layer, device
        self._inputs = {
            str(x.name): Tensor(str(x.name), numpy_dtype(x.dtype), device) for x in specs
        }
        # A model may give one value twice, under one name.
        self._outputs = [Tensor(name, FLOAT32, device) for name in output_names]

    def get_input_names(self) -> list[str]:
        """In the order of the arguments."""
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        """In the order of the results."""
        return [handle._name for handle in self._outputs]

    def get_input_handle(self, name: str, /) -> Tensor:
        """The handle to fill before `run`."""
        return _named("get_input_handle", self._inputs, name)

    def get_output_handle(self, name: str, /) -> Tensor:
        """The handle to read after `run`."""
        return _named("get_output_handle", {each._name: each for each in self._outputs}, name)

    def run(self, inputs: Sequence[core.Tensor] | None = None) -> list[core.Tensor] | None:
        """Run on what the input handles hold. Or run on a list of tensors, and return a list."""
        if not isinstance(inputs, list | tuple | None):
            raise wrong_type("run", "a list of tensors", type(inputs).__name__)
        # After a run that fails, nobody must read the results of the one before.
        for handle in self._outputs:
            handle._clear()
        given = [each._held("run") for each in self._inputs.values()] if inputs is None else inputs
        with no_grad(), devices.using(self._device):
            results = self._layer(*map(self._on_own_device, given))
        outputs = [results] if isinstance(results, core.Tensor) else results or []
        for handle, output in zip(self._outputs, outputs, strict=True):
            handle._hold(output)
        return None if inputs is None else outputs

    def _on_own_device(self, x: Any) -> Any:
        return transferred("run", x, self._device) if isinstance(x, core.Tensor) else x

    def clone(self) -> Predictor:
        """A predictor with handles of its own, which shares the weights and the compiled code."""
        twin = object.__new__(Predictor)
        twin._attach(self._layer, self._device)
        return twin

    def clear_intermediate_tensor(self) -> None:
        """Has nothing to do: a run frees what it computes on the way."""

    def try_shrink_memory(self) -> int:
        """Returns 0, the bytes freed: the allocator bounds its idle memory by itself."""
        return 0


class PredictorPool:
    """Clones of one predictor, one for each thread."""

    def __init__(self, config: Config, size: int, /) -> None:
        if size < 1:
            raise invalid("PredictorPool", "a size of at least 1", size)
        first = create_predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int, /) -> Predictor:
        """The predictor with this number."""
        if not 0 <= index < len(self._predictors):
            raise out_of_range("retrieve", f"an index below {len(self._predictors)}", index)
        return self._predictors[index]


def create_predictor(config: Config, /) -> Predictor:
    """Load the model that `config` names."""
    return Predictor(config)


def _named(op: str, handles: dict[str, Tensor], name: str) -> Tensor:
    if name not in handles:
        raise unmet_precondition(op, f"one of the names {list(handles)}", repr(name))
    return handles[name]
