"""The record of everything known about one op."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias, TypedDict

from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import DTypeSet, NumpyDType
from oarlock.foundation.scalar import ScalarRule

Function: TypeAlias = Callable[..., Any]

_data_of = operator.attrgetter("_data")


class Typed(Protocol):
    """What a shape rule may ask of an input, which is an array or a graph value."""

    @property
    def shape(self) -> Shape: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> NumpyDType: ...


class TensorType(NamedTuple):
    """A shape rule's answer. A size of None depends on the data."""

    shape: tuple[Any, ...]
    dtype: NumpyDType


class Fusion(enum.Enum):
    ELEMENTWISE = enum.auto()
    REDUCTION = enum.auto()
    VIEW = enum.auto()
    CONTRACTION = enum.auto()
    OPAQUE = enum.auto()


class Effect(enum.Flag):
    NONE = 0
    RANDOM = enum.auto()
    COLLECTIVE = enum.auto()
    # Prints, or raises for some values.
    REPORTING = enum.auto()


class Autocast(enum.Enum):
    """The precision that mixed-precision training should run the op in."""

    FOLLOW_INPUTS = enum.auto()
    LOW = enum.auto()
    FULL = enum.auto()


class ComplexGrads(enum.Enum):
    """What becomes of the op's gradient rules when an input or an output is complex.

    The gradient of z = a + ib is dL/da + i dL/db, as in Paddle.
    """

    # Backward raises.
    REFUSED = enum.auto()
    # The op is complex differentiable, so its real rules hold between two conjugations.
    HOLOMORPHIC = enum.auto()
    # The op is linear with real coefficients, or its rules conjugate for themselves.
    AS_WRITTEN = enum.auto()


class Kind(enum.Enum):
    """What a parameter holds, by its annotation. Any other annotation makes an attribute."""

    TENSOR = "Tensor"
    OPTIONAL = "Tensor | None"
    LIST = "Sequence[Tensor]"
    OPERAND = "Operand"
    ATTRIBUTE = ""


class Api(NamedTuple):
    """Derive Paddle's function and Tensor method, for an op that has Paddle's own signature."""

    in_place: bool = False
    # The stem of Python's special method: "mul" gives `__mul__` and `__rmul__`.
    operator: str | None = None
    # Whether Paddle's function takes `out=`.
    out: bool = False
    # False derives only the operators: Paddle's function has another signature.
    function: bool = True


class Rule(NamedTuple):
    """How to get the gradient of `inputs`. `needs`, its parameter names, decide what is saved."""

    inputs: tuple[str, ...]
    function: Function
    needs: tuple[str, ...]
    is_joint: bool


class Options(TypedDict, total=False):
    """The optional parts of a declaration. `Op` explains them."""

    outputs: tuple[str, ...]
    differentiable_outputs: int
    fusion: Fusion
    scalar: ScalarRule
    checked_scalar: tuple[Function, ScalarRule]
    fuses_rules: bool
    view_strides: Callable[..., Shape]
    may_overlap: bool
    operand_dtypes: DTypeSet
    overwrites: int
    only_moves: bool
    complex_grads: ComplexGrads
    effects: Effect
    autocast: Autocast
    float32_inputs: tuple[str, ...]
    flops: Callable[..., int]
    api: Api


@dataclass(eq=False)
class Op:
    # Gives the name, the signature and the docstring. A composite's body is its meaning.
    declaration: Function
    # Takes the op's arguments, with `Typed` for tensors. Validates them; returns `TensorType`s.
    infer: Function
    # Takes the op's arguments, with arrays for tensors. Returns arrays that alias none of them.
    kernel: Function
    is_composite: bool
    # All but the first may be None.
    outputs: tuple[str, ...] = ("out",)
    # How many leading outputs carry a gradient.
    differentiable_outputs: int = 1
    fusion: Fusion = Fusion.OPAQUE
    # What an elementwise op does to one element, or how a reduction combines two.
    scalar: ScalarRule | None = None
    # In place of `scalar`: a check of the arrays, and the rule for those that pass it.
    checked_scalar: tuple[Function, ScalarRule] | None = None
    # Its gradient rules are elementwise too, so that each can be one loop over large tensors.
    fuses_rules: bool = False
    # For a view: (input shape, input strides, *attributes) -> the result's logical strides.
    view_strides: Callable[..., Shape] | None = None
    # For a view: several of its elements may be one element of its input.
    may_overlap: bool = False
    # What `Operand` inputs may be promoted to. Integers become floats if only floats are listed.
    operand_dtypes: DTypeSet = dtypes.ANY
    # The kernel writes its results into this many leading inputs. The forward gives it copies.
    overwrites: int = 0
    # The kernel copies elements without looking at them, so it can copy symbolic sizes too.
    only_moves: bool = False
    # A view, or an op that only moves elements, need not say that its rules hold as written.
    complex_grads: ComplexGrads = ComplexGrads.REFUSED
    effects: Effect = Effect.NONE
    autocast: Autocast = Autocast.FOLLOW_INPUTS
    # Inputs that mixed precision keeps in float32, and that have no say in the op's dtype.
    float32_inputs: tuple[str, ...] = ()
    # For an op made of products: twice its multiply-adds, from the arguments and outputs it names.
    flops: Callable[..., int] | None = None
    api: Api | None = None
    # The kernel only calls other ops' kernels, and a profiler should see those in its place.
    runs_others: bool = False

    name: str = field(init=False)
    parameters: dict[str, Kind] = field(init=False)
    rules: list[Rule] = field(init=False, default_factory=list)
    # Generated: `forward(*arguments)` runs the op, and `finish(mode, data, *arguments)` turns
    # the kernel's result into Tensors and records the grad node.
    forward: Function = field(init=False)
    finish: Function = field(init=False)
    # `kernel`, or its stand-in while a profiler records. For calls from outside generated code.
    launch: Function = field(init=False)
    # Generated from `api`: functions and Tensor methods, by name.
    derived: dict[str, Function] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.name = self.declaration.__name__
        if self.only_moves or self.fusion is Fusion.VIEW:
            self.complex_grads = ComplexGrads.AS_WRITTEN
        kinds = {kind.value: kind for kind in Kind}
        annotations = self.declaration.__annotations__
        self.parameters = {}
        for name in parameter_names(self.declaration):
            if not isinstance(annotations.get(name), str):
                raise TypeError(
                    f"op {self.name}: parameter {name!r} needs an annotation, in a module with "
                    "`from __future__ import annotations`"
                )
            self.parameters[name] = kinds.get(annotations[name], Kind.ATTRIBUTE)

    @functools.cached_property
    def floating_operand_dtypes(self) -> DTypeSet:
        return self.operand_dtypes & dtypes.FLOATING

    @property
    def inputs(self) -> list[str]:
        """The parameters that hold tensors."""
        return [name for name, kind in self.parameters.items() if kind is not Kind.ATTRIBUTE]

    @property
    def gradient_names(self) -> list[str]:
        """What rules call the gradient of each differentiable output."""
        if self.differentiable_outputs == 1:
            return ["grad"]
        return [f"{name}_grad" for name in self.outputs[: self.differentiable_outputs]]

    def unwrap(self, arguments: Sequence[Any]) -> list[Any]:
        """The arguments with each Tensor replaced by its data."""
        return self.map_inputs(_data_of, arguments)

    def tensors_among(self, arguments: Sequence[Any]) -> list[Any]:
        """The arguments that are tensors, with lists of them spread out."""
        found = []
        for position, is_list in self._input_positions:
            if is_list:
                found += arguments[position]
            elif arguments[position] is not None:
                found.append(arguments[position])
        return found

    def map_inputs(self, function: Function, arguments: Sequence[Any]) -> list[Any]:
        """The arguments with `function` applied to each tensor among them."""
        mapped = list(arguments)
        for position, is_list in self._input_positions:
            if (argument := mapped[position]) is not None:
                mapped[position] = list(map(function, argument)) if is_list else function(argument)
        return mapped

    @functools.cached_property
    def _input_positions(self) -> list[tuple[int, bool]]:
        kinds = enumerate(self.parameters.values())
        return [(index, kind is Kind.LIST) for index, kind in kinds if kind is not Kind.ATTRIBUTE]

    def as_tuple(self, results: Any) -> tuple[Any, ...]:
        """A result of `forward`, `kernel` or `infer`, as one item per output."""
        return (results,) if len(self.outputs) == 1 else tuple(results)

    def count_flops(self, arguments: Sequence[Any], results: Sequence[Any]) -> int:
        """The arithmetic of one kernel call, or 0 if the op declares none."""
        if self.flops is None:
            return 0
        known = dict(zip((*self.parameters, *self.outputs), (*arguments, *results), strict=True))
        return self.flops(*(known[name] for name in parameter_names(self.flops)))

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def parameter_names(function: Function) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount]
