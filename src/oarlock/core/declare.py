"""The decorators that declare an op. `docs/ops.md` is the guide."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar, Unpack, cast

from oarlock.core.generator import install
from oarlock.core.op import ComplexGrads, Function, Fusion, Kind, Op, Options, Rule, parameter_names
from oarlock.core.registry import OPS

F = TypeVar("F", bound=Function)

# For each tensor input a rule, or None if it takes no gradient. A tuple of inputs may share one.
Grads: TypeAlias = Mapping[Any, Any]


def primitive(
    *, infer: Function, kernel: Function, grads: Grads | None, **options: Unpack[Options]
) -> Callable[[F], F]:
    """Declare an op by a signature and a docstring. `grads=None`: no input takes a gradient."""
    return _declarer(infer, kernel, grads, options, is_composite=False)


def composite(
    *, infer: Function, kernel: Function, grads: Grads, **options: Unpack[Options]
) -> Callable[[F], F]:
    """Declare a fused op whose body computes its differentiable outputs from other ops.

    `grads` serve first derivatives only, so they may use non-differentiable fused kernels.
    Under `create_graph` the body is differentiated instead.
    """
    return _declarer(infer, kernel, grads, options, is_composite=True)


def _declarer(
    infer: Function, kernel: Function, grads: Grads | None, options: Options, *, is_composite: bool
) -> Callable[[F], F]:
    def declare(declaration: F) -> F:
        return cast(F, _register(Op(declaration, infer, kernel, is_composite, **options), grads))

    return declare


def _register(op: Op, grads: Grads | None) -> Function:
    if op.name in OPS:
        raise ValueError(f"op {op.name}: the name is taken")
    complete(op, grads)
    OPS[op.name] = op
    return op.forward


def complete(op: Op, grads: Grads | None) -> None:
    """Check a declaration, and give the op its rules and its generated functions."""
    if (op.fusion is Fusion.VIEW) != (op.view_strides is not None):
        raise TypeError(f"op {op.name}: a view, and only a view, needs view_strides")
    if not 1 <= op.differentiable_outputs <= len(op.outputs):
        raise TypeError(f"op {op.name}: differentiable_outputs must count some of {op.outputs}")
    if op.is_composite and op.complex_grads is ComplexGrads.HOLOMORPHIC:
        raise TypeError(f"op {op.name}: a composite's body conjugates, so its rules must as well")
    if op.flops and (unknown := {*parameter_names(op.flops)} - {*op.parameters, *op.outputs}):
        raise TypeError(f"op {op.name}: flops asks for {sorted(unknown)}, which the op has not")
    if grads is not None:
        op.rules = _rules(op, grads)
    install(op)


def _rules(op: Op, grads: Grads) -> list[Rule]:
    rules = []
    covered: list[str] = []
    for key, function in grads.items():
        inputs = (key,) if isinstance(key, str) else key
        covered += inputs
        if function is not None:
            rules.append(Rule(inputs, function, parameter_names(function), inputs is key))
    for name in op.inputs:
        if covered.count(name) != 1:
            raise TypeError(
                f"op {op.name}: input {name!r} needs exactly one gradient rule, "
                "or None if it takes no gradient"
            )
    if strangers := set(covered) - set(op.inputs):
        raise TypeError(f"op {op.name}: {sorted(strangers)} have rules but are not tensor inputs")

    available = {*op.gradient_names, "wanted", *op.parameters, *op.outputs}
    available |= {f"{name}_{fact}" for name in op.inputs for fact in ("shape", "dtype")}
    if op.overwrites:
        available -= {*op.inputs[: op.overwrites], *op.outputs}
    for rule in rules:
        if unknown := set(rule.needs) - available:
            raise TypeError(
                f"op {op.name}: the rule for {', '.join(rule.inputs)} asks for {sorted(unknown)}, "
                f"but can have only {sorted(available)}"
            )
        if rule.is_joint and any(op.parameters[name] is Kind.LIST for name in rule.inputs):
            raise TypeError(f"op {op.name}: a list of tensors needs a rule of its own")
    return rules
