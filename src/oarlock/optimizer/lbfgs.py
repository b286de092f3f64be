"""Limited-memory BFGS."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from oarlock.core.mode import recording_as
from oarlock.core.mutation import overwrite
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer.base import Group, Optimizer, Parameters, WeightDecay
from oarlock.optimizer.line_search import Point, strong_wolfe
from oarlock.optimizer.lr import LRScheduler
from oarlock.tensor import concat, to_tensor, zeros_like

# A move along which the gradient changed less says nothing reliable about curvature.
_LEAST_CURVATURE = 1e-10
# The state, under Paddle's names: the last direction and the distance gone along it; past changes
# of the gradient, the moves that caused them, and one over their products; and so on.
_REMEMBERED = ("d", "alpha", "old_yk", "old_sk", "ro", "H_diag", "prev_flat_grad", "prev_loss")


class LBFGS(Optimizer):
    """A quasi-Newton method for full batches, which estimates curvature from its recent moves.

    One `step` makes up to `max_iter` moves, and stops early after `max_eval` evaluations or when
    the gradient or the progress is within its tolerance. Penalties belong in the loss.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        if weight_decay or grad_clip is not None:
            raise unsupported("LBFGS", "weight_decay" if weight_decay else "grad_clip")
        if line_search_fn not in (None, "strong_wolfe"):
            # A RuntimeError, as in Paddle.
            raise RuntimeError(f"LBFGS: needs 'strong_wolfe' or None, got {line_search_fn!r}")
        if history_size < 1:
            raise invalid("LBFGS", "a positive history_size", history_size)
        self.max_iter = max_iter
        self.max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad = tolerance_grad
        self.tolerance_change = tolerance_change
        self.history_size = history_size
        self.line_search_fn = line_search_fn
        self.state: dict[str, Any] = {}
        super().__init__(learning_rate, parameters, name=name)

    @property
    def learning_rate(self) -> float:
        """The share of each estimated move that is tried first."""
        return self.get_lr()

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        self.set_lr(value)

    def _settle_options(self, group: Group) -> None:
        if options := group.keys() - {"params"}:
            raise unsupported("LBFGS", f"a group with its own {min(options)!r}")

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """Descend, and return the loss from before.

        `closure` clears the gradients, computes the loss, calls its `backward` and returns it.
        """
        if not callable(closure):
            raise wrong_type("LBFGS", "a function that computes the loss", type(closure).__name__)
        self.state = {"func_evals": 0, "n_iter": 0, **self.state}
        last_evaluation = self.state["func_evals"] + self.max_eval
        with recording_as(False):
            first_loss, gradient = self._evaluate(closure)
            loss = float(first_loss)
            for remaining in reversed(range(self.max_iter)):
                if _largest(gradient) <= self.tolerance_grad:
                    break
                direction, distance = self._plan(loss, gradient)
                start = Point(0.0, loss, _dot(gradient, direction), gradient)
                if start.slope > -self.tolerance_change:
                    break
                if self.line_search_fn is not None:
                    distance, loss, _, gradient = self._search(closure, start, direction, distance)
                else:
                    self._place(_flat(self._parameters()) + direction * distance)
                    if remaining:
                        value, gradient = self._evaluate(closure)
                        loss = float(value)
                self.state["alpha"] = distance
                if (
                    _largest(direction) * abs(distance) <= self.tolerance_change
                    or abs(loss - start.loss) < self.tolerance_change
                    or self.state["func_evals"] >= last_evaluation
                ):
                    break
        return first_loss

    def _evaluate(self, closure: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
        with recording_as(True):
            loss = closure()
        self.state["func_evals"] += 1
        gradients = [None if p.stop_gradient else p.grad for p in self._parameters()]
        pairs = zip(self._parameters(), gradients, strict=True)
        return loss, _flat([zeros_like(p) if grad is None else grad for p, grad in pairs])

    def _plan(self, loss: float, gradient: Tensor) -> tuple[Tensor, float]:
        """Learn from the last move, and choose the next one's direction and first distance."""
        state, distance = self.state, self.get_lr()
        if state["n_iter"] == 0:
            state.update(old_yk=[], old_sk=[], ro=[], H_diag=1.0)
            distance /= max(float(gradient.abs().sum()), 1)
        else:
            change, move = gradient - state["prev_flat_grad"], state["d"] * state["alpha"]
            if (curvature := _dot(change, move)) > _LEAST_CURVATURE:
                for key, latest in (("old_yk", change), ("old_sk", move), ("ro", 1 / curvature)):
                    state[key] = [*state[key], latest][-self.history_size :]
                state["H_diag"] = curvature / _dot(change, change)
        direction = self._times_inverse_hessian(-gradient)
        state.update(d=direction, alpha=distance, prev_flat_grad=gradient, prev_loss=loss)
        state["n_iter"] += 1
        return direction, distance

    def _times_inverse_hessian(self, vector: Tensor) -> Tensor:
        """The two-loop recursion."""
        history = list(zip(*(self.state[key] for key in ("old_yk", "old_sk", "ro")), strict=True))
        shares = []
        for change, move, weight in reversed(history):
            shares.append(weight * _dot(move, vector))
            vector = vector - change * shares[-1]
        vector = vector * float(self.state["H_diag"])
        for change, move, weight in history:
            vector = vector + move * (shares.pop() - weight * _dot(change, vector))
        return vector

    def _search(
        self, closure: Callable[[], Tensor], start: Point, direction: Tensor, distance: float
    ) -> Point:
        origin, best = _flat(self._parameters()), start

        def probe(distance: float) -> Point:
            self._place(origin + direction * distance)
            loss, gradient = self._evaluate(closure)
            return Point(distance, float(loss), _dot(gradient, direction), gradient)

        try:
            best = strong_wolfe(probe, start, distance, self.tolerance_change / _largest(direction))
        finally:
            self._place(origin + direction * best.distance if best.distance else origin)
        return best

    def _place(self, position: Tensor) -> None:
        offset = 0
        for parameter in self._parameters():
            part = position[offset : (offset := offset + math.prod(parameter.shape))]
            # A frozen parameter, such as a running mean, may have moved in the closure.
            if not parameter.stop_gradient:
                overwrite("LBFGS", parameter, part.reshape(parameter.shape), spare_graphs=True)

    def minimize(
        self,
        loss: Tensor,
        startup_program: None = None,
        parameters: object = None,
        no_grad_set: None = None,
    ) -> NoReturn:
        """Always an error: LBFGS needs to compute the loss again."""
        raise unsupported("LBFGS", "minimize(), as opposed to step(closure),")

    def state_dict(self) -> dict[str, Any]:
        """What the optimizer remembers, under "state"."""
        return {**super().state_dict(), "state": dict(self.state)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go back to what `state_dict` returned. A state that does not fit changes nothing."""
        saved = state_dict.get("state") if isinstance(state_dict, Mapping) else None
        if not isinstance(saved, Mapping):
            raise invalid("LBFGS", "a dictionary with a 'state'", type(state_dict).__name__)
        state: dict[str, Any] = {key: int(saved.get(key, 0)) for key in ("func_evals", "n_iter")}
        if state["n_iter"]:
            if missing := [key for key in _REMEMBERED if key not in saved]:
                raise invalid("LBFGS", f"{missing} in the state", f"only {list(saved)}")
            state |= {key: float(saved[key]) for key in ("alpha", "H_diag", "prev_loss")}
            state |= {key: self._vector(saved[key]) for key in ("d", "prev_flat_grad")}
            state |= {key: list(map(self._vector, saved[key])) for key in ("old_yk", "old_sk")}
            state["ro"] = list(map(float, saved["ro"]))
        super().set_state_dict({key: state_dict[key] for key in state_dict if key != "state"})
        self.state = state

    load_state_dict = set_state_dict

    def _vector(self, saved: Any) -> Tensor:
        vector = to_tensor(saved, place=self._parameters()[0].place)
        size = sum(math.prod(p.shape) for p in self._parameters())
        if vector.shape != [size]:
            raise invalid("LBFGS", f"state for {size} elements", f"shape {list(vector.shape)}")
        return vector


def _flat(tensors: list[Tensor]) -> Tensor:
    return concat([tensor.reshape([-1]) for tensor in tensors])


def _dot(x: Tensor, y: Tensor) -> float:
    return float((x * y).sum())


def _largest(x: Tensor) -> float:
    return float(x.abs().max())
