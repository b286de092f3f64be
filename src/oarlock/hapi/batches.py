"""The part of `Model` that handles one batch."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock import amp
from oarlock.backends import devices
from oarlock.core.mode import recording_as
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import device_among, transferred
from oarlock.foundation.dtypes import HALF, Array
from oarlock.foundation.errors import failed_assertion, invalid, wrong_type
from oarlock.foundation.structures import listed
from oarlock.hapi import ranks
from oarlock.jit.input_spec import InputSpec
from oarlock.metric import Metric
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import Parameter
from oarlock.optimizer import Optimizer
from oarlock.tensor import to_tensor

_CASTING_OPTIONS = ("level", "custom_white_list", "custom_black_list")


class BatchModel:
    """A network with its optimizer, loss and metrics."""

    def __init__(self, network: Layer, inputs: Any = None, labels: Any = None) -> None:
        if not isinstance(network, Layer):
            raise wrong_type("Model", "a Layer", type(network).__name__)
        self.network = network
        self.mode = "train"
        self.stop_training = False
        self._inputs: list[InputSpec] = listed(inputs)
        self._labels: list[InputSpec] = listed(labels)
        for spec in (*self._inputs, *self._labels):
            if not isinstance(spec, InputSpec):
                raise failed_assertion("Model", "InputSpecs for inputs and labels", repr(spec))
        self._latest_inputs: list[Tensor] = []
        # How many rows of a joined batch count, if the rest only even out the ranks' shares.
        self._real_rows: int | None = None
        self._trained_network = ranks.replicated(network)
        BatchModel.prepare(self)

    def prepare(
        self,
        optimizer: Optimizer | None = None,
        loss: Callable[..., Any] | None = None,
        metrics: Metric | Sequence[Metric] | None = None,
        amp_configs: str | Mapping[str, Any] | None = None,
    ) -> None:
        """Choose how to train and judge. `loss` takes the network's outputs and then the labels.

        `amp_configs` is a level, or a dictionary with a "level", the custom lists of `auto_cast`
        and options of `GradScaler`.
        """
        if loss is not None and not callable(loss):
            raise wrong_type("prepare", "a Layer or a function for 'loss'", type(loss).__name__)
        for metric in listed(metrics):
            if not isinstance(metric, Metric):
                raise failed_assertion("prepare", "Metrics for 'metrics'", type(metric).__name__)
        self._prepare_amp(amp_configs or "O0", optimizer)
        self._optimizer = optimizer
        self._loss = loss
        self._metrics: list[Metric] = listed(metrics)

    def _prepare_amp(self, configs: str | Mapping[str, Any], optimizer: Optimizer | None) -> None:
        options = {"level": configs} if isinstance(configs, str) else {"level": "O1", **configs}
        casting = {key: options.pop(key) for key in _CASTING_OPTIONS if key in options}
        if (level := casting["level"]) not in ("O0", "O1", "O2"):
            raise invalid("prepare", "'O0', 'O1' or 'O2' for the level", repr(level))
        if unknown := options.keys() - inspect.signature(amp.GradScaler).parameters.keys():
            raise invalid("prepare", "options of auto_cast or GradScaler", sorted(unknown))
        self._casting: dict[str, Any] = {"enable": level != "O0", **casting}
        self._scaler = amp.GradScaler(level != "O0", **options)
        if level == "O2":
            amp.decorate(self.network, optimizer, "O2")

    def parameters(self, *args: Any, **kwargs: Any) -> list[Parameter]:
        """The network's parameters."""
        return self.network.parameters(*args, **kwargs)

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Train on one batch. Without `update`, its gradients only add to those there are.

        Returns a list of the losses, paired with a list of the metrics if there are any.
        """
        if self._optimizer is None or self._loss is None:
            raise failed_assertion(
                "Model", "prepare() with an optimizer and a loss", "no such call"
            )
        with recording_as(True):
            outputs_and_labels = self._forward("train", inputs) + self._tensors(labels)
            losses = listed(self._loss(*outputs_and_labels))
            self._scaler.scale(functools.reduce(operator.add, losses)).backward()
        if update:
            self._update()
        return self._judge(losses, outputs_and_labels)

    def _update(self) -> None:
        assert self._optimizer is not None
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.clear_grad()
        self.network.clear_gradients()

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """The losses and metrics of one batch, as from `train_batch`, over all ranks' parts."""
        with recording_as(False):
            joined = ranks.joined(self._forward("eval", inputs) + self._tensors(labels))
            outputs_and_labels = (
                [x[: self._real_rows] for x in joined] if self._real_rows else joined
            )
            losses = [] if self._loss is None else listed(self._loss(*outputs_and_labels))
        return self._judge(losses, outputs_and_labels)

    def predict_batch(self, inputs: Any) -> list[Array]:
        """The network's outputs for one batch."""
        with recording_as(False):
            return [output.numpy() for output in self._forward("test", inputs)]

    def _tensors(self, values: Any) -> list[Tensor]:
        """On the network's device, since `fit` may be what has made the loader."""
        device = device_among(self.network.parameters()) if devices.gpu_is_started() else None
        with devices.using(device or devices.current()):
            made = [x if isinstance(x, Tensor) else to_tensor(x) for x in listed(values)]
        return made if device is None else [transferred("Model", x, device) for x in made]

    def _forward(self, mode: str, inputs: Any) -> list[Tensor]:
        self.mode, self._latest_inputs = mode, self._tensors(inputs)
        network = self._trained_network if mode == "train" else self.network
        network.train() if mode == "train" else network.eval()
        if not self._casting["enable"]:
            return listed(network(*self._latest_inputs))
        with amp.auto_cast(**self._casting):
            outputs = listed(network(*self._latest_inputs))
        return [x.astype("float32") if x._data.dtype in HALF else x for x in outputs]

    def _judge(self, losses: list[Tensor], outputs_and_labels: list[Tensor]) -> Any:
        results = []
        with recording_as(False):
            for metric in self._metrics:
                computed = listed(metric.compute(*outputs_and_labels))
                results.append(metric.update(*(tensor.numpy() for tensor in computed)))
        values = [loss.numpy() for loss in losses]
        return (values, results) if values and results else values or results
