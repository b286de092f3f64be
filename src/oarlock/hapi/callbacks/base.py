"""The moments at which a callback is called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

Logs: TypeAlias = dict[str, Any]


class Callback:
    """The base of callbacks, which override any of the `on_*` methods.

    `logs` holds the latest batch's "loss", as a list, its "step" and "batch_size", and each metric
    so far. `params` holds "epochs", "steps", "verbose" and the names of the "metrics".
    """

    model: Any

    def __init__(self) -> None:
        self.model = None
        self.params: dict[str, Any] = {}

    def set_params(self, params: dict[str, Any]) -> None:
        """Called first, with a description of the run."""
        self.params = params

    def set_model(self, model: Any) -> None:
        """Called first, with the `Model`."""
        self.model = model

    def on_train_begin(self, logs: Logs | None = None) -> None:
        """Called when `fit` starts."""

    def on_train_end(self, logs: Logs | None = None) -> None:
        """Called when `fit` ends, with the last epoch's logs."""

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        """Called before each epoch of training."""

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        """Called after each epoch of training, before its evaluation."""

    def on_train_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        """Called before each batch of training."""

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        """Called after each batch of training."""

    def on_eval_begin(self, logs: Logs | None = None) -> None:
        """Called before an evaluation, with its "steps" and the names of its "metrics"."""

    def on_eval_end(self, logs: Logs | None = None) -> None:
        """Called with the results of an evaluation."""

    def on_eval_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        """Called before each batch of an evaluation."""

    def on_eval_batch_end(self, step: int, logs: Logs | None = None) -> None:
        """Called after each batch of an evaluation."""

    def on_predict_begin(self, logs: Logs | None = None) -> None:
        """Called when `predict` starts, with its "steps"."""

    def on_predict_end(self, logs: Logs | None = None) -> None:
        """Called when `predict` ends."""

    def on_predict_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        """Called before each batch of `predict`."""

    def on_predict_batch_end(self, step: int, logs: Logs | None = None) -> None:
        """Called after each batch of `predict`."""


def first_number(logged: Any) -> float:
    """A logged value as one number: of several losses, the first."""
    return float(logged[0] if isinstance(logged, Sequence) else logged)
