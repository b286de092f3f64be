"""The steps of training and validation, on one rank or several."""

from __future__ import annotations

import math

import numpy as np

from oarlock import distributed, jit, nn, optimizer
from oarlock.autograd import no_grad
from oarlock.cli.errors import CommandError
from oarlock.cli.pictures import ranks
from oarlock.cli.pictures.batches import Batches
from oarlock.cli.pictures.state import State
from oarlock.core.tensor import Tensor
from oarlock.foundation import job
from oarlock.nn.layer import Layer

_WEIGHT_DECAY = 0.05
_WARM_UP = 0.1


def learning_rate(peak: float, step: int, steps: int) -> float:
    """Rises along a line for the first tenth of the steps, then falls along a cosine."""
    rising = math.ceil(_WARM_UP * steps)
    if step < rising:
        return peak * (step + 1) / rising
    return peak * (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


class Fitter:
    """Trains a model, and notes in `state` how each step and epoch went."""

    def __init__(self, model: Layer, state: State, batches: Batches, classes: int) -> None:
        self._model, self._state, self._batches, self._classes = model, state, batches, classes
        if not state.settings.eager:
            jit.to_static(model, full_graph=True)
        self._replica = distributed.DataParallel(model)
        # Not biases and the scales of norms, which have one axis that is longer than 1.
        decayed = {x.name for x in model.parameters() if x.size > max(x.shape)}
        self._descent = optimizer.AdamW(
            parameters=model.parameters(),
            weight_decay=_WEIGHT_DECAY,
            apply_decay_param_fun=decayed.__contains__,
        )
        if state.steps:
            self._descent.set_state_dict(state.optimizer)

    def step(self, images: Tensor, labels: Tensor) -> None:
        state, size = self._state, self._batches.size
        rate = learning_rate(state.settings.lr, len(state.steps), self._batches.in_all)
        self._descent.set_lr(rate)
        logits = self._replica(images)
        loss = nn.functional.cross_entropy(logits, labels, reduction="sum") / size
        # The ranks' shares may be unequal, and their gradients are averaged.
        (loss * job.size()).backward()
        self._descent.step()
        self._descent.clear_grad(False)
        correct = int((logits.argmax(axis=1) == labels).sum())
        losses, counts = zip(*ranks.gathered((float(loss), correct)), strict=True)
        state.steps.append((self._finite(sum(losses)), sum(counts) / size))

    def end_epoch(self) -> None:
        state = self._state
        loss, accuracy = np.mean(state.steps[-self._batches.per_epoch :], axis=0).tolist()
        results = {"loss": loss, "accuracy": accuracy}
        total, confusion = self._validate()
        if count := int(confusion.sum()):
            results["val_loss"] = self._finite(total / count)
            results["val_accuracy"] = int(confusion.trace()) / count
            state.confusion = confusion.tolist()
        state.epochs.append(results)

    def snapshot(self) -> State:
        """The state, with the weights and the optimizer's as they are now."""
        self._state.weights = dict(self._model.state_dict())
        self._state.optimizer = dict(self._descent.state_dict())
        return self._state

    def _validate(self) -> tuple[float, np.ndarray]:
        total, confusion = 0.0, np.zeros((self._classes, self._classes), np.int64)
        self._model.eval()
        with no_grad():
            # Running statistics are each rank's own, and the first rank's are the ones saved.
            for tensor in self._model.state_dict().values():
                if tensor.stop_gradient:
                    distributed.broadcast(tensor, src=0)
            for images, labels in self._batches.validation():
                logits = self._model(images)
                total += float(nn.functional.cross_entropy(logits, labels, reduction="sum"))
                np.add.at(confusion, (labels.numpy(), logits.argmax(axis=1).numpy()), 1)
        self._model.train()
        totals, confusions = zip(*ranks.gathered((total, confusion)), strict=True)
        return sum(totals), np.sum(confusions, axis=0)

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            advice = f"start a new run with an --lr below {self._state.settings.lr:g}"
            raise CommandError(f"the loss became {loss}; {advice}")
        return loss
