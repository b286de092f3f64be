"""`Model`: the loops of training, evaluation and prediction, and their checkpoints."""

from __future__ import annotations

import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import jit, serialization
from oarlock.foundation.errors import failed_assertion, invalid, unmet_precondition
from oarlock.foundation.structures import flatten, listed
from oarlock.hapi import ranks
from oarlock.hapi.batches import BatchModel
from oarlock.hapi.callbacks import Callback, EarlyStopping
from oarlock.hapi.callbacks.base import Logs
from oarlock.hapi.passes import (
    Audience,
    argument_count,
    length_of,
    loader_of,
    shared_size,
)
from oarlock.hapi.summarizing import summary
from oarlock.io.arguments import count
from oarlock.jit.input_spec import InputSpec
from oarlock.nn.state import Loading
from oarlock.tensor import to_tensor

Callbacks = Callback | Sequence[Callback] | None


class Model(BatchModel):
    """Trains, evaluates and runs `network`, on every rank of a job. Call `prepare` first.

    A batch's first fields are the network's inputs, and the rest are labels. There is an input
    for each InputSpec in `inputs`, or without those for each parameter of `forward`.
    """

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train on a Dataset or a DataLoader, and evaluate every `eval_freq` epochs.

        `batch_size` may be a pair, for training and evaluation. Each update sums the gradients of
        `accumulate_grad_batches` batches. `num_iters`, a number of batches, replaces `epochs`.
        """
        sizes = listed(batch_size)
        if len(sizes) not in (1, 2):
            raise failed_assertion("fit", "one batch_size or two", batch_size)
        count("fit", "eval_freq", eval_freq)
        count("fit", "accumulate_grad_batches", accumulate_grad_batches)
        loader = loader_of(train_data, sizes[0], num_workers, shuffle, drop_last)
        eval_loader = None if eval_data is None else loader_of(eval_data, sizes[-1], num_workers)
        steps = length_of(loader)
        if num_iters is not None and count("fit", "num_iters", num_iters) and steps:
            epochs, steps = -(-num_iters // steps), min(num_iters, steps)
        params = {"epochs": epochs, "steps": steps, "verbose": verbose, "metrics": self._names()}
        audience = Audience(callbacks, self, params, log_freq, save_freq, save_dir)
        if eval_loader is None and audience.has(EarlyStopping):
            warnings.warn("fit: EarlyStopping has no eval_data to watch", stacklevel=2)

        self.stop_training = False
        logs: Logs = {}
        audience.tell("train_begin", None)
        for epoch in range(epochs):
            audience.tell("epoch_begin", epoch, None)
            logs = self._train(loader, audience, num_iters, accumulate_grad_batches)
            audience.tell("epoch_end", epoch, logs)
            if eval_loader is not None and epoch % eval_freq == 0:
                self._evaluate(eval_loader, audience, None)
            if num_iters is not None:
                num_iters -= logs["step"] + 1
            if self.stop_training or num_iters == 0:
                break
        audience.tell("train_end", logs)

    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callbacks = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """Each metric over the data, by name. As in Paddle, "loss" is of the last batch only."""
        if num_iters is not None:
            count("evaluate", "num_iters", num_iters)
        loader = loader_of(eval_data, batch_size, num_workers)
        params = {"verbose": verbose, "metrics": self._names()}
        logs = self._evaluate(loader, Audience(callbacks, self, params, log_freq), num_iters)
        return {name: logs[name] for name in self._names()}

    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callbacks = None,
    ) -> list[Any]:
        """For each output of the network: a tuple of its batches, or one array of them all."""
        loader = loader_of(test_data, batch_size, num_workers)
        audience = Audience(callbacks, self, {"verbose": verbose, "metrics": []}, log_freq=2)
        logs: Logs = {}
        batches = []
        audience.tell("predict_begin", {"steps": length_of(loader)})
        for inputs, _ in self._batches("predict", loader, audience, logs, None):
            outputs = self.predict_batch(inputs)
            if self._real_rows:
                joined = ranks.joined(list(map(to_tensor, outputs)))
                outputs = [output[: self._real_rows].numpy() for output in joined]
            batches.append(outputs)
        audience.tell("predict_end", logs)
        return [_stacked(each) if stack_outputs else each for each in zip(*batches, strict=True)]

    def _train(
        self, loader: Iterable[Any], audience: Audience, limit: int | None, span: int
    ) -> Logs:
        logs: Logs = {}
        last = length_of(loader)
        is_updated = True
        for done, batch in enumerate(self._batches("train", loader, audience, logs, limit), 1):
            is_updated = done % span == 0 or done == last
            self._log(logs, self.train_batch(*batch, is_updated))
        if not is_updated:
            self._update()
        return logs

    def _evaluate(self, loader: Iterable[Any], audience: Audience, limit: int | None) -> Logs:
        logs: Logs = {}
        steps = min(filter(None, [length_of(loader), limit]), default=None)
        audience.tell("eval_begin", {"steps": steps, "metrics": self._names()})
        for batch in self._batches("eval", loader, audience, logs, limit):
            self._log(logs, self.eval_batch(*batch))
        audience.tell("eval_end", logs)
        return logs

    def _batches(
        self, phase: str, loader: Iterable[Any], audience: Audience, logs: Logs, limit: int | None
    ) -> Iterator[tuple[list[Any], list[Any]]]:
        """Each batch's inputs and labels, between the callbacks for that batch."""
        inputs = len(self._inputs) or argument_count(self.network)
        rows_left = None if phase == "train" else shared_size(loader)
        self._reset_metrics()
        try:
            for step, batch in enumerate(itertools.islice(loader, limit)):
                fields = flatten(batch)
                rows = len(fields[0]) * ranks.count()
                if rows_left is not None:
                    rows = self._real_rows = min(rows, rows_left)
                    rows_left -= rows
                audience.tell(f"{phase}_batch_begin", step, logs)
                yield fields[:inputs], fields[inputs:]
                logs.update(step=step, batch_size=rows)
                audience.tell(f"{phase}_batch_end", step, logs)
        finally:
            self._real_rows = None
            self._reset_metrics()
        if not logs:
            raise invalid("Model", f"at least one batch to {phase} on", "none")

    def _reset_metrics(self) -> None:
        for metric in self._metrics:
            metric.reset()

    def _names(self) -> list[str]:
        names = [name for metric in self._metrics for name in listed(metric.name())]
        return names if self._loss is None else ["loss", *names]

    def _log(self, logs: Logs, results: Any) -> None:
        values = [value for metric in self._metrics for value in listed(metric.accumulate())]
        if self._loss is not None:
            values.insert(0, [loss.item() for loss in (results[0] if self._metrics else results)])
        if len(values) != len(names := self._names()):
            raise failed_assertion("Model", f"one result for each of {names}", len(values))
        logs.update(zip(names, values, strict=True))

    def save(self, path: str, training: bool = True) -> None:
        """On the first rank, write `path.pdparams` and `path.pdopt`, or else a saved program."""
        if not ranks.is_first():
            return
        if not training:
            jit.save(self.network, path, self._specs())
            return
        serialization.save(self.network.state_dict(), f"{path}.pdparams")
        for suffix, owner in ((".pdopt", self._optimizer), (".pdscaler", self._scaler)):
            if owner is not None and (state := owner.state_dict()):
                serialization.save(state, f"{path}{suffix}")

    def _specs(self) -> list[InputSpec]:
        seen = [
            InputSpec([None, *x.shape[1:]] if x.ndim else [], x.dtype) for x in self._latest_inputs
        ]
        if not (self._inputs or seen):
            raise unmet_precondition("Model", "'inputs', or a batch to learn them from", "neither")
        return self._inputs or seen

    def load(self, path: str, skip_mismatch: bool = False, reset_optimizer: bool = False) -> None:
        """Read what `save` wrote. A file that does not fit changes nothing.

        `skip_mismatch` passes over weights that are absent or of another shape, and then, like
        `reset_optimizer`, over the optimizer's state.
        """
        path = re.sub(r"\.pd(params|opt|model)$", "", os.fspath(path))
        weights = serialization.load(f"{path}.pdparams")
        loading = Loading("load", self.network.state_dict(use_hook=False), weights)
        if (misfits := loading.mismatches.missing_keys) and not skip_mismatch:
            raise invalid("load", "weights of the network's shapes", f"none for {misfits}")
        if not (misfits or reset_optimizer):
            for suffix, owner in ((".pdopt", self._optimizer), (".pdscaler", self._scaler)):
                if owner is not None and os.path.exists(path + suffix):
                    owner.load_state_dict(serialization.load(path + suffix))
        loading.commit()

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """`paddle.summary` of the network, by default for the model's inputs."""
        return summary(self.network, self._specs() if input_size is None else input_size, dtype)


def _stacked(batches: Sequence[Any]) -> Any:
    return np.concatenate([np.atleast_1d(batch) for batch in batches])
