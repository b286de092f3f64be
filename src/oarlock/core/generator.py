"""Turns an op's source into functions, on first use.

Declaring an op makes real function objects with a placeholder body. The first call to any of them
compiles the op's source and swaps the true code in, so later calls pay for no indirection.
"""

from __future__ import annotations

import inspect
import linecache
import threading
import warnings
from types import FunctionType
from typing import Any

from oarlock.backends.cpu.copies import LARGE
from oarlock.core import composites, linking, mode, mutation, operands, saved, transfer, views
from oarlock.core.complex_nodes import Conjugating, RealOnly
from oarlock.core.fused_rules import FusedRule
from oarlock.core.junction import Junction
from oarlock.core.node import Node
from oarlock.core.op import Function, Op
from oarlock.core.registry import OPS
from oarlock.core.source import derived_names, op_source, rule_name
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation import settings
from oarlock.foundation.dtypes import COMPLEX, FLOATING, INEXACT

# Kernels follow IEEE 754 quietly, as Paddle's do. `np.errstate` would double a small op's cost.
warnings.filterwarnings("ignore", category=RuntimeWarning, module=r"oarlock\.")

_lock = threading.RLock()

# The names that generated source may use, besides the op's own.
_RUNTIME: dict[str, Any] = {
    "__name__": "oarlock.ops.generated",
    "BeyondFloat16": operands.BeyondFloat16,
    "COMPLEX": COMPLEX,
    "Conjugating": Conjugating,
    "FLOATING": FLOATING,
    "ForeignOperand": operands.ForeignOperand,
    "INEXACT": INEXACT,
    "Junction": Junction,
    "LARGE": LARGE,
    "Node": Node,
    "RealOnly": RealOnly,
    "Tensor": Tensor,
    "apply_in_place": mutation.apply_in_place,
    "check_tensors": operands.check_tensors,
    "copy_of": lambda array: OPS["contiguous"].launch(array),
    "current_mode": mode.current_mode,
    "deliver": mutation.deliver,
    "differentiate_body": composites.differentiate_body,
    "in_float32": operands.in_float32,
    "link_view": views.link_view,
    "new": object.__new__,
    "not_a_tensor": operands.not_a_tensor,
    "promote": operands.promote,
    "promote_pair": operands.promote_pair,
    "return_host_gradients": transfer.return_host_gradients,
    "save": saved.save,
    "view_data": views.view_data,
    "wrap": wrap,
}
_LINKED = frozenset({"asarray", "gpu_is_started", "kernel"})
_LOCALS = _LINKED | {"accepted", "data", "edges", "grad", "infer", "mode", "node", "op"}


def install(op: Op) -> None:
    """Give `op` its `forward`, `finish` and `derived` functions."""
    reserved = (
        _LOCALS | _RUNTIME.keys() | {"finish", "forward", "item", "operator", "self", "wanted"}
    )
    names = [*op.parameters, *op.outputs]
    if clashes := [name for name in names if name in reserved or names.count(name) > 1]:
        raise TypeError(f"op {op.name}: {clashes} cannot name a parameter or an output")
    op.launch = linking.current_kernel(op)
    module = _Module(op)
    op.forward = module.function("forward", op.name)
    op.finish = module.function("finish", "finish")
    signature = inspect.signature(op.declaration)
    op.forward.__signature__ = signature  # type: ignore[attr-defined]
    op.forward.__doc__ = op.declaration.__doc__
    for public_name, source_name in derived_names(op).items():
        function = module.function(source_name, public_name)
        if function is not op.forward:
            function.__doc__ = op.declaration.__doc__
            function.__signature__ = _derived_signature(op, signature, source_name)  # type: ignore[attr-defined]
        if source_name == "in_place_twin":
            function.__doc__ = f"`{op.name}`, written into its first argument."
        op.derived[public_name] = function


def _derived_signature(op: Op, declared: inspect.Signature, source_name: str) -> inspect.Signature:
    parameters = list(declared.parameters.values())
    if source_name == "operator":
        return declared
    if source_name == "reflected_operator":
        return declared.replace(parameters=parameters[::-1])
    kind = inspect.Parameter
    parameters.append(
        kind("name", kind.POSITIONAL_OR_KEYWORD, default=None, annotation="str | None")
    )
    if source_name == "function_and_method" and op.api is not None and op.api.out:
        parameters.append(kind("out", kind.KEYWORD_ONLY, default=None, annotation="Tensor | None"))
    return declared.replace(parameters=parameters)


def _placeholder(*args: Any, _generate: Any, **kwargs: Any) -> Any:
    return _generate()(*args, **kwargs)


class _Module:
    """The globals of one op's generated source, and the functions that wait for it."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.namespace: dict[str, Any] = {"__name__": _RUNTIME["__name__"]}
        self.functions: dict[str, FunctionType] = {}
        self.is_generated = False

    def function(self, source_name: str, public_name: str) -> Function:
        if source_name not in self.functions:
            function = FunctionType(_placeholder.__code__, self.namespace, public_name)
            function.__qualname__ = public_name
            function.__kwdefaults__ = {"_generate": lambda: self.generate()[source_name]}
            self.functions[source_name] = function
        return self.functions[source_name]

    def generate(self) -> dict[str, FunctionType]:
        with _lock:
            if not self.is_generated:
                self._compile()
                self.is_generated = True
        return self.functions

    def _compile(self) -> None:
        op, namespace = self.op, self.namespace
        source = op_source(op)
        settings.debug("ops", f"# op {op.name}\n{source}")
        filename = f"<oarlock op {op.name}>"
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        namespace.update(_RUNTIME, op=op, infer=op.infer, accepted=op.operand_dtypes)
        linking.link(self.functions["forward"], {"kernel": op})
        namespace.update({rule_name(rule): rule.function for rule in op.rules})
        for rule in op.rules if op.fuses_rules else ():
            namespace[f"fused_{rule_name(rule)}"] = FusedRule(f"{op.name}_grad", rule.function)
        exec(compile(source, filename, "exec"), namespace)
        declared_defaults = op.declaration.__defaults__ or ()
        for source_name, function in self.functions.items():
            generated = namespace[source_name]
            # Defaults first: another thread may call the function between these statements.
            function.__defaults__ = (*declared_defaults, *(generated.__defaults__ or ())) or None
            function.__kwdefaults__ = {
                **(function.__kwdefaults__ or {}),
                **(generated.__kwdefaults__ or {}),
            }
            function.__code__ = generated.__code__.replace(
                co_name=function.__name__, co_qualname=function.__name__
            )
            namespace[source_name] = function
