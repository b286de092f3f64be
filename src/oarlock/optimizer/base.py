"""What all optimizers share: parameter groups, the learning rate, weight decay and the step."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from oarlock.core.accumulation import read_gradient, replace_gradient, zero_gradient
from oarlock.core.mode import set_recording
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, storage_of
from oarlock.core.transfer import beside
from oarlock.foundation.dtypes import FLOATING, HALF
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.foundation.probes import Activity, probed
from oarlock.nn.clip import ClipGradBase, Pairs
from oarlock.optimizer.lr import LambdaDecay, LRScheduler
from oarlock.optimizer.masters import Masters
from oarlock.optimizer.pending import PendingUpdates
from oarlock.optimizer.state import Elements, Layout, Number, State
from oarlock.regularizer import L2Decay, WeightDecayRegularizer

Parameters: TypeAlias = Iterable[Tensor] | Iterable[Mapping[str, Any]]
WeightDecay: TypeAlias = float | WeightDecayRegularizer | None
# The parameters under "params", and the options that hold for them.
Group: TypeAlias = dict[str, Any]

_SCHEDULE_KEY = "LR_Scheduler"


class Update(NamedTuple):
    """What one parameter's step is made from."""

    parameter: Tensor
    # What the step writes to: the parameter, or a float32 copy if it is of half precision.
    weights: Tensor
    gradient: Tensor
    rate: float
    # The L2 coefficient.
    decay: float
    group: Group

    def rounded(self, option: str) -> float:
        """An option as the kernel will see it, or a bias correction would not match the bias."""
        return float(self.weights._data.dtype.type(float(self.group[option])))


class Optimizer:
    """The base of optimizers. `parameters` holds tensors, or groups of them as dictionaries."""

    # A parameter's state, under the names that a checkpoint gives it.
    _slots: Sequence[Elements | Number] = ()
    # Whether a half-precision parameter keeps its float32 copy from step to step.
    _multi_precision = False
    # The subclass's options, which a group may override.
    _defaults: Mapping[str, Any] = {}

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._title = type(self).__name__
        if hasattr(self, "_append_optimize_op"):
            # Nothing would call it, and the parent's rule would run in its place.
            raise unsupported(self._title, "overriding _append_optimize_op() instead of step()")
        if not isinstance(learning_rate, Real | LRScheduler):
            raise wrong_type(self._title, "a number or an LRScheduler", repr(learning_rate))
        self._learning_rate: float | LRScheduler = learning_rate
        self._grad_clip = self._checked_clip(grad_clip)
        self.regularization = self._regularizer(weight_decay)
        self._layout = Layout(self._title, name, self._slots)
        self._masters = Masters()
        self._pending = PendingUpdates(self._title)
        self._states: dict[Tensor, State] = {}
        self._is_freshly_loaded = False

        if parameters is None:
            # An AttributeError, as in Paddle.
            raise AttributeError(f"{self._title}: needs 'parameters', got None")
        if isinstance(parameters, Tensor | Mapping):
            needs = "a list of Tensors or of groups for 'parameters'"
            raise wrong_type(self._title, needs, type(parameters).__name__)
        self._parameter_list: list[Any] = list(parameters)
        if self._parameter_list and isinstance(self._parameter_list[0], Mapping):
            self._groups = self._read_groups(self._parameter_list)
            self._param_groups: list[Any] = self._groups
        else:
            self._groups = [self._read_group({"params": self._parameter_list})]
            self._param_groups = self._parameter_list = self._groups[0]["params"]

    def _checked_clip(self, clip: object) -> ClipGradBase | None:
        if clip is None or isinstance(clip, ClipGradBase):
            return clip
        raise wrong_type(self._title, "one of nn.ClipGradBy* for 'grad_clip'", repr(clip))

    def _regularizer(self, decay: object) -> WeightDecayRegularizer | None:
        if decay is None or isinstance(decay, WeightDecayRegularizer):
            return decay
        if isinstance(decay, Real):
            return L2Decay(float(decay))
        raise wrong_type(self._title, "a number or a regularizer for 'weight_decay'", repr(decay))

    def _read_groups(self, given: Sequence[Any]) -> list[Group]:
        groups = [self._read_group(options) for options in given]
        seen: set[Tensor] = set()
        for group in groups:
            if shared := seen.intersection(group["params"]):
                raise invalid(self._title, "each parameter in one group only", shared.pop().name)
            seen.update(group["params"])
        for group in groups:
            for parameter in group["params"]:
                self._override_attributes(parameter, group)
        return groups

    def _read_group(self, given: Any) -> Group:
        if not isinstance(given, Mapping) or "params" not in given:
            got = list(given) if isinstance(given, Mapping) else type(given).__name__
            raise invalid(self._title, "each group to be a dictionary with 'params'", got)
        parameters = given["params"]
        if isinstance(parameters, set):
            raise wrong_type(self._title, "a group's parameters in a fixed order", "a set")
        group = {**self._defaults, **given}
        group["params"] = [parameters] if isinstance(parameters, Tensor) else list(parameters)
        self._checked_clip(group.get("grad_clip"))
        self._settle_options(group)
        for parameter in group["params"]:
            if not isinstance(parameter, Tensor):
                raise wrong_type(self._title, "Tensors as parameters", type(parameter).__name__)
            if not parameter.stop_gradient and parameter._data.dtype not in FLOATING:
                raise unsupported(self._title, f"training a {parameter._data.dtype} parameter")
            storage_of(parameter).track_savers()
        return group

    def _settle_options(self, group: Group) -> None:
        """Check a new group's options, and bring them into the form that a step reads."""
        if (regularizer := self._regularizer(group.get("weight_decay"))) is not None:
            group["regularization"] = regularizer

    def _number(self, group: Group, option: str) -> float:
        try:
            return float(group[option])
        except (TypeError, ValueError):
            raise wrong_type(self._title, f"a number for {option!r}", repr(group[option])) from None

    def _check_options(
        self, group: Group, *, below_one: Sequence[str] = (), others: Sequence[str] = ()
    ) -> None:
        """Require options to be finite numbers that are not negative."""
        for option in (*below_one, *others):
            limit = 1 if option in below_one else math.inf
            if not 0 <= self._number(group, option) < limit:
                raise invalid(self._title, f"{option} in [0, {limit})", group[option])

    def _override_attributes(self, parameter: Any, group: Group) -> None:
        """As in Paddle, a group replaces what `ParamAttr` set, even if only with the defaults."""
        attributes = getattr(parameter, "optimize_attr", None) or {}
        parameter.optimize_attr = {**attributes, "learning_rate": group.get("learning_rate", 1.0)}
        parameter.regularizer = None

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self._groups for parameter in group["params"]]

    def step(self) -> None:
        """Update every parameter that has a gradient."""
        self._apply([_gradients(group["params"]) for group in self._groups])

    def minimize(
        self,
        loss: Tensor,
        startup_program: None = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: None = None,
    ) -> tuple[list[Any], Pairs]:
        """`step`, for `parameters` only if they are given. Call `loss.backward()` first.

        Returns an empty list, in place of a static graph's ops, and (parameter, gradient) pairs.
        """
        pairs = self._pairs("minimize", loss, parameters, startup_program, no_grad_set)
        self._apply(self._by_group(pairs))
        return [], pairs

    def backward(
        self,
        loss: Tensor,
        startup_program: None = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: None = None,
        callbacks: None = None,
    ) -> Pairs:
        """(parameter, gradient) pairs. As in Paddle, it computes none: call `loss.backward()`."""
        return self._pairs("backward", loss, parameters, startup_program, no_grad_set, callbacks)

    def apply_gradients(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> list[Any]:
        """`step`, with these gradients for these parameters. Returns an empty list of ops."""
        op = "apply_gradients"
        pairs = [(p, gradient) for p, gradient in params_grads if gradient is not None]
        if len(self._own(op, [p for p, _ in pairs])) < len(pairs):
            raise invalid(op, "each parameter once", "one of them twice")
        for parameter, gradient in pairs:
            if not isinstance(gradient, Tensor):
                raise wrong_type(op, "a Tensor as a gradient", type(gradient).__name__)
            wanted, given = (f"{x._data.dtype} {list(x.shape)}" for x in (parameter, gradient))
            if given != wanted:
                raise invalid(op, f"a gradient like its parameter, {wanted}", given)
        self._apply(self._by_group([pair for pair in pairs if not pair[0].stop_gradient]))
        return []

    def _pairs(
        self, op: str, loss: Tensor, parameters: Iterable[Tensor] | None, *static_options: object
    ) -> Pairs:
        if not isinstance(loss, Tensor):
            raise wrong_type(op, "a Tensor for 'loss'", type(loss).__name__)
        if any(static_options):
            raise unsupported(op, "a static graph's 'startup_program', 'no_grad_set' or callbacks")
        chosen = self._own(op, parameters or self._parameters())
        return _gradients([parameter for parameter in self._parameters() if parameter in chosen])

    def _own(self, op: str, parameters: Iterable[Tensor]) -> set[Tensor]:
        chosen = set(parameters)
        if strangers := chosen - set(self._parameters()):
            raise invalid(op, "this optimizer's parameters", f"{len(strangers)} others")
        return chosen

    def _by_group(self, pairs: Pairs) -> list[Pairs]:
        gradients = dict(pairs)
        return [[(p, gradients[p]) for p in g["params"] if p in gradients] for g in self._groups]

    @probed(Activity.OPTIMIZER, "optimizer step")
    def _apply(self, pairs_by_group: list[Pairs]) -> None:
        if self._is_freshly_loaded:
            self._confirm_loaded_state(pairs_by_group)
        rate = float(self.get_lr())
        was_recording = set_recording(False)
        try:
            for group, pairs in zip(self._groups, pairs_by_group, strict=True):
                clip = group.get("grad_clip", self._grad_clip)
                self._apply_to_group(group, pairs if clip is None else clip(pairs), rate)
        finally:
            self._pending.finish()
            set_recording(was_recording)

    def _apply_to_group(self, group: Group, pairs: Pairs, rate: float) -> None:
        shared_regularizer = group.get("regularization", self.regularization)
        for parameter, gradient in pairs:
            decay = 0.0
            regularizer = getattr(parameter, "regularizer", None) or shared_regularizer
            if type(regularizer) is L2Decay:
                decay = regularizer._coeff  # The update's own pass adds this one.
            elif regularizer is not None:
                gradient = gradient + regularizer(parameter, gradient, None)
            attributes = getattr(parameter, "optimize_attr", None)
            own_rate = rate * float(attributes.get("learning_rate", 1.0)) if attributes else rate
            if parameter._data.dtype in HALF:
                keep = self._multi_precision
                with self._masters.widened(parameter, self._pending, keep=keep) as weights:
                    self._update(Update(parameter, weights, gradient, own_rate, decay, group))
            else:
                self._update(Update(parameter, parameter, gradient, own_rate, decay, group))

    def _update(self, update: Update) -> None:
        raise NotImplementedError(f"{self._title} has no update rule: use one of its subclasses")

    def _run(self, op: str, *arguments: Any) -> None:
        """An update that may wait until the step ends, or until `_pending.finish`."""
        self._pending.add(OPS[op], arguments)

    def _state(self, parameter: Tensor, *first_numbers: float) -> State:
        if (state := self._states.get(parameter)) is None:
            state = self._states[parameter] = self._layout.initial(parameter, first_numbers)
        elif state.tensors and type(state.tensors[0]._data) is not type(parameter._data):
            # The parameter has moved to another device.
            state.tensors[:] = [beside(self._title, x, parameter) for x in state.tensors]
        return state

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Set the parameters' gradients to zero, or with `False` to None."""
        for group in self._groups:
            for parameter in group["params"]:
                leaf = parameter._leaf
                if leaf is None or parameter._edge is None:
                    continue
                if set_to_zero:
                    zero_gradient(leaf)
                else:
                    replace_gradient(leaf, None)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """`clear_grad`, with the opposite default."""
        self.clear_grad(not set_to_none)

    def get_lr(self) -> float:
        """The current learning rate."""
        rate = self._learning_rate
        return rate() if isinstance(rate, LRScheduler) else float(rate)

    def set_lr(self, value: float) -> None:
        """Change a constant learning rate."""
        if not isinstance(value, Real):
            raise wrong_type("set_lr", "a number", type(value).__name__)
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("set_lr: this optimizer's rate comes from an LRScheduler")
        self._learning_rate = float(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Take the learning rate from `scheduler` from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise wrong_type("set_lr_scheduler", "an LRScheduler", type(scheduler).__name__)
        self._learning_rate = scheduler

    def state_dict(self) -> dict[str, Any]:
        """A copy of the optimizer's state and its schedule's, in the layout of a `.pdopt` file."""
        entries = self._layout.write(self._parameters(), self._states, self._masters.current())
        if isinstance(self._learning_rate, LRScheduler):
            entries[_SCHEDULE_KEY] = self._learning_rate.state_dict()
        return entries

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go back to what `state_dict` returned. A state that does not fit changes nothing."""
        if not isinstance(state_dict, Mapping):
            raise wrong_type(self._title, "a dictionary as its state", type(state_dict).__name__)
        entries = dict(state_dict)
        schedule_state = entries.pop(_SCHEDULE_KEY, None)
        states, masters = self._layout.read(self._parameters(), entries)
        if isinstance(schedule := self._learning_rate, LRScheduler):
            if schedule_state is not None:
                schedule.set_state_dict(schedule_state)
            elif not isinstance(schedule, LambdaDecay):  # Paddle lets this one go without.
                raise invalid(self._title, f"{_SCHEDULE_KEY!r} in the state", "a state without it")
        self._states, self._masters = states, Masters(masters)
        self._is_freshly_loaded = True

    load_state_dict = set_state_dict

    def _confirm_loaded_state(self, pairs_by_group: list[Pairs]) -> None:
        """State for only some parameters may have fitted by chance, if the names have shifted."""
        training = {parameter for pairs in pairs_by_group for parameter, _ in pairs}
        idle, stateless = self._states.keys() - training, training - self._states.keys()
        if idle and stateless:
            raise invalid(
                self._title,
                "a loaded state that belongs to the parameters being trained",
                f"state for {min(p.name for p in idle)!r}, which has no gradient, "
                f"and none for {min(p.name for p in stateless)!r}, which has one",
            )
        self._is_freshly_loaded = not training


def _gradients(parameters: Sequence[Tensor]) -> Pairs:
    return [
        (parameter, gradient)
        for parameter in parameters
        if parameter._edge is not None
        and parameter._leaf is not None
        and (gradient := read_gradient(parameter._leaf)) is not None
    ]
