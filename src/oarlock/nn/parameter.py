"""Parameters, and the options that they are made with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from oarlock.backends import devices
from oarlock.core.mutation import count_writes
from oarlock.core.rebinding import adopt_memory
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.transfer import array_on
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array, DTypeLike, NumpyDType
from oarlock.foundation.errors import failed_assertion, invalid, wrong_type
from oarlock.nn.initializer import Constant, Initializer, XavierUniform, defaults
from oarlock.nn.naming import reserve_parameter_name, unique_name
from oarlock.ops.shape_rules import require_sizes
from oarlock.regularizer import WeightDecayRegularizer
from oarlock.tensor.arguments import Ints, integers


class Parameter(Tensor):
    """A tensor that a layer lists among its parameters. It shares the memory of `data`."""

    persistable = True
    is_distributed = False
    # What `LazyGuard` has put off.
    _initializer: Initializer | None = None

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is None:
            data = wrap(np.empty(0, dtypes.default_float()))
        if not isinstance(data, Tensor):
            raise wrong_type("Parameter", "a Tensor", type(data).__name__)
        self._own(data._data)
        adopt_memory("Parameter", self, data)
        storage_of(self).track_savers()
        self._configure(unique_name("_eager_param_base"), ParamAttr(trainable=requires_grad))

    @classmethod
    def from_tensor(
        cls, tensor: Tensor, *, name: str | None = None, trainable: bool = True
    ) -> Parameter:
        """A parameter that shares the memory of `tensor`."""
        parameter = cls(tensor, trainable)
        parameter.name = name or parameter.name
        return parameter

    def _own(self, data: Array) -> None:
        self._data, self._edge, self._storage = data, None, None
        # Frozen parameters too, since running statistics change between forward and backward.
        storage_of(self).track_savers()

    def _configure(self, name: str, attr: ParamAttr) -> None:
        self.name = name
        self.trainable = attr.trainable
        self.optimize_attr = {"learning_rate": attr.learning_rate}
        self.regularizer = attr.regularizer
        self.do_model_average = attr.do_model_average
        self.need_clip = attr.need_clip

    @property
    def trainable(self) -> bool:
        """Whether the parameter gets a gradient: the opposite of `stop_gradient`."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        if not isinstance(trainable, bool):
            raise invalid("trainable", "True or False", repr(trainable))
        self.stop_gradient = not trainable

    def initialize(self) -> None:
        """Run the initializer of a parameter that was made under a `LazyGuard`."""
        if self._initializer is None:
            raise failed_assertion("initialize", "a parameter made under a LazyGuard", self.name)
        self._initializer(self)
        self._initializer = None

    def _is_initialized(self) -> bool:
        # Any write, such as loading a checkpoint, gives the placeholder memory of its own.
        return self._initializer is None or count_writes(self) > 0 or any(self._data.strides)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    __str__ = __repr__

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        storage_of(self).track_savers()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        twin = super().__deepcopy__(memo)
        twin.name = self.name + unique_name("_deepcopy")
        return twin


@dataclass(eq=False)
class ParamAttr:
    """How to make and train a parameter. `learning_rate` scales the optimizer's."""

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: WeightDecayRegularizer | None = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    def __post_init__(self) -> None:
        for field, accepted, needs in (
            ("name", str | None, "a string"),
            ("initializer", Initializer | None, "an Initializer"),
            ("learning_rate", int | float, "a number"),
            ("regularizer", WeightDecayRegularizer | None, "a regularizer"),
            ("trainable", bool, "True or False"),
            ("do_model_average", bool, "True or False"),
            ("need_clip", bool, "True or False"),
        ):
            if not isinstance(value := getattr(self, field), accepted):
                raise wrong_type("ParamAttr", f"{needs} for {field!r}", repr(value))
        if self.name == "":
            raise invalid("ParamAttr", "a name that is not empty", "''")


# A name, initializer or regularizer stands for a ParamAttr with just that. False: no parameter.
AttrLike: TypeAlias = ParamAttr | str | Initializer | WeightDecayRegularizer | bool | None


def create_parameter(
    shape: Ints,
    dtype: DTypeLike,
    name: str | None = None,
    attr: AttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    """A new parameter, outside any layer. `name` counts only when there is no `attr`."""
    owner = unique_name("create_parameter")
    attr = name if attr is None else attr
    return new_parameter(owner, shape, attr, dtype, is_bias, default_initializer)


def new_parameter(
    owner: str,
    shape: Ints,
    attr: AttrLike,
    dtype: DTypeLike | None,
    is_bias: bool,
    default_initializer: Initializer | None,
) -> Parameter:
    """An initialized parameter, named after `owner` unless `attr` names it."""
    attr = _as_attr(attr)
    initializer = attr.initializer or defaults.global_initializer(is_bias) or default_initializer
    if initializer is None:
        initializer = Constant(0.0) if is_bias else XavierUniform()
    elif not isinstance(initializer, Initializer):
        raise wrong_type("create_parameter", "an Initializer", repr(initializer))
    dtype = dtypes.numpy_dtype(dtype or dtypes.default_float(), "create_parameter")
    sizes = integers("create_parameter", "the shape", shape)
    require_sizes("create_parameter", sizes)
    op, parameter = "create_parameter", object.__new__(Parameter)
    lazy = defaults.is_lazy()
    parameter._own(_placeholder(sizes, dtype) if lazy else array_on(op, np.zeros(sizes, dtype)))
    parameter._configure(attr.name or unique_name(f"{owner}.{'b' if is_bias else 'w'}"), attr)
    if lazy:
        parameter._initializer = initializer
    else:
        initializer(parameter)
    reserve_parameter_name(parameter.name)
    return parameter


def _placeholder(shape: Shape, dtype: NumpyDType) -> Array:
    """Takes no memory, and is NaN so that computing with it cannot go unnoticed."""
    element = array_on("LazyGuard", np.array(np.nan if dtype in dtypes.FLOATING else 0, dtype))
    spread: Array = devices.namespace(devices.current()).broadcast_to(element, shape)
    return spread


def _as_attr(attr: AttrLike) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        return attr
    if attr is None or attr is True:
        return ParamAttr()
    if isinstance(attr, str):
        return ParamAttr(name=attr or None)
    if isinstance(attr, Initializer):
        return ParamAttr(initializer=attr)
    if isinstance(attr, WeightDecayRegularizer):
        return ParamAttr(regularizer=attr)
    raise wrong_type("create_parameter", "a ParamAttr, or one of its parts", repr(attr))
