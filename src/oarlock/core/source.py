"""Writes an op's Python source: its forward function, grad node and public functions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from oarlock.core.op import ComplexGrads, Fusion, Kind, Op, Rule
from oarlock.foundation.dtypes import COMPLEX

# Python swaps the operands of these itself.
_COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
_COMPLEX_MIXINS = {ComplexGrads.REFUSED: "RealOnly", ComplexGrads.HOLOMORPHIC: "Conjugating"}


def op_source(op: Op) -> str:
    """The text of the module that implements `op`."""
    writer = _Writer(op)
    blocks: list[Iterable[str]] = [writer.forward(), writer.finish()]
    if op.rules:
        blocks.append(writer.node_class())
    blocks += writer.derived_functions()
    return "\n\n\n".join("\n".join(block) for block in blocks) + "\n"


def derived_names(op: Op) -> dict[str, str]:
    """The public name of each function derived from `op.api`, and its name in the source."""
    if op.api is None:
        return {}
    names = {op.name: "function_and_method"} if op.api.function else {}
    if op.api.in_place:
        names[f"{op.name}_"] = "in_place_twin"
    if (operator := op.api.operator) is not None:
        is_binary = len(op.parameters) == 2
        names[f"__{operator}__"] = "operator" if is_binary else "forward"
        if is_binary and operator not in _COMPARISONS:
            names[f"__r{operator}__"] = "reflected_operator"
    return names


def rule_name(rule: Rule) -> str:
    return f"rule_for_{rule.inputs[0]}{'_and_others' if rule.is_joint else ''}"


def _indent(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def _tuple(items: Iterable[str]) -> str:
    items = list(items)
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


class _Writer:
    def __init__(self, op: Op) -> None:
        self.op = op
        self.kinds = op.parameters
        self.signature = ", ".join(op.parameters)
        self.out = op.outputs[0]
        # The outputs that reach the node through ports. A lone output points at the node itself.
        self.ported = op.outputs[: op.differentiable_outputs] * (op.differentiable_outputs > 1)
        self.node = op.name.title().replace("_", "").replace(".", "") + "Grad"
        self.complex_mixin = _COMPLEX_MIXINS.get(op.complex_grads)
        self.differentiable = [name for rule in op.rules for name in rule.inputs]
        needed = [need for rule in op.rules for need in rule.needs]
        if op.is_composite:
            needed = [*op.parameters, *needed]
        given = (*op.gradient_names, "wanted")
        self.kept = [name for name in dict.fromkeys(needed) if name not in given]

    def forward(self, *, is_operator: bool = False) -> Iterator[str]:
        """An operator repeats `forward` and `finish`, since calls would slow every `x + y`."""
        op = self.op
        yield f"def {'operator' if is_operator else 'forward'}({self.signature}):"
        yield from _indent(self._input_checks(is_operator))
        yield "    mode = current_mode()"
        yield "    if mode.interceptor is not None:"
        yield f"        return mode.interceptor(op, mode, {_tuple(op.parameters)})"
        yield from _indent(self._kernel_call())
        if is_operator:
            _, *body = self.finish()
            yield from body
        else:
            yield f"    return finish(mode, data, {self.signature})"

    def _input_checks(self, is_operator: bool) -> Iterator[str]:
        for name, kind in self.kinds.items():
            if kind in (Kind.TENSOR, Kind.OPTIONAL):
                given = f"{name} is not None and " if kind is Kind.OPTIONAL else ""
                yield f"if {given}not isinstance({name}, Tensor):"
                yield f"    raise not_a_tensor(op, {name!r}, {name})"
            elif kind is Kind.LIST:
                yield f"check_tensors(op, {name!r}, {name})"
        if operands := [name for name, kind in self.kinds.items() if kind is Kind.OPERAND]:
            yield "if not ("
            yield "    " + " and ".join(f"isinstance({name}, Tensor)" for name in operands)
            yield f"    and {' is '.join(f'{name}._data.dtype' for name in operands)} in accepted"
            yield "):"
            promote = "promote_pair" if len(operands) == 2 else "promote"
            yield "    try:"
            yield f"        {_tuple(operands)} = {promote}(op, {', '.join(operands)})"
            yield "    except BeyondFloat16:"
            yield f"        return in_float32(op, {self.signature})"
            if is_operator:
                yield "    except ForeignOperand:"
                yield "        return NotImplemented"

    def _kernel_call(self) -> Iterator[str]:
        op = self.op
        arrays = [self._of_input(name, "{}._data") for name in op.parameters]
        if op.fusion is Fusion.ELEMENTWISE and set(self.kinds.values()) == {Kind.OPERAND}:
            yield "try:"
            yield f"    data = asarray(kernel({', '.join(arrays)}))"
            yield "except ValueError:  # Only broadcasting can fail; the shape rule words it best."
            yield f"    infer({', '.join(arrays)})"
            yield "    raise"
            return
        yield f"infer({', '.join(arrays)})"
        if op.fusion is Fusion.VIEW:
            yield f"data = view_data(op, {op.inputs[0]}, {self._attributes()})"
            return
        arrays[: op.overwrites] = [f"copy_of({array})" for array in arrays[: op.overwrites]]
        call = f"kernel({', '.join(arrays)})"
        yield f"data = asarray({call})" if len(op.outputs) == 1 else f"data = {call}"

    def _attributes(self) -> str:
        return _tuple(name for name, kind in self.kinds.items() if kind is Kind.ATTRIBUTE)

    def _of_input(self, name: str, template: str) -> str:
        """`template` applied to the tensor or tensors in a parameter; an attribute as it is."""
        kind = self.kinds[name]
        if kind is Kind.LIST:
            return f"[{template.format('item')} for item in {name}]"
        if kind is Kind.OPTIONAL:
            return f"(None if {name} is None else {template.format(name)})"
        return name if kind is Kind.ATTRIBUTE else template.format(name)

    def finish(self) -> Iterator[str]:
        op, out = self.op, self.out
        yield f"def finish(mode, data, {self.signature}):"
        yield f"    {out} = new(Tensor)"
        yield f"    {out}._data = {'data' if len(op.outputs) == 1 else 'data[0]'}"
        yield f"    {out}._edge = {out}._storage = None"
        for position, name in enumerate(op.outputs[1:], 1):
            yield f"    {name} = None if data[{position}] is None else wrap(data[{position}])"
        if op.fusion is Fusion.VIEW:
            yield f"    link_view({out}, {op.inputs[0]}, op, {self._attributes()}, mode.recording)"
        if op.rules:
            yield "    if mode.recording:"
            yield from _indent(_indent(self._recording()))
        yield f"    return {', '.join(op.outputs)}"

    def _recording(self) -> Iterator[str]:
        out = self.out
        for name in self.differentiable:
            yield f"{name}_edge = {self._of_input(name, '{}._edge')}"
        yield f"if {self._any_edge(self.differentiable)}:"
        yield f"    {out}_dtype = {out}._data.dtype"
        edges = _tuple(self._spread(name, "edge") for name in self.differentiable)
        yield from _indent(self._new_node(edges if self.ported else ""))
        if not self.ported:
            yield f"    node.edges = {edges}"
            yield f"    node.shape = {out}._data.shape"
            yield f"    node.dtype = {out}_dtype"
            yield "    node.watchers = None"
        if len(self.op.inputs) > 1 or self.kinds[self.op.inputs[0]] is Kind.LIST:
            inputs = (f"{'*' * (self.kinds[x] is Kind.LIST)}{x}" for x in self.differentiable)
            yield "    if gpu_is_started:"
            yield f"        return_host_gradients(node, {out}, {_tuple(inputs)})"
        if self.kept:
            yield "    node.saved = ("
            yield from (f"        {self._saving(name)}," for name in self.kept)
            yield "    )"
        else:
            yield "    node.saved = ()"
        for position, name in enumerate(self.ported):
            yield f"    node.attach({position}, {name})"
        if not self.ported:
            yield f"    {out}._edge = node"

    def _new_node(self, arguments: str) -> Iterator[str]:
        """An integer result carries no gradient, and complex numbers may need another node."""
        if self.complex_mixin is None:
            yield f"if {self.out}_dtype in INEXACT:"
            yield f"    node = {self.node}({arguments})"
        else:
            yield f"if {' and '.join([f'{self.out}_dtype in FLOATING', *self._others_are_real()])}:"
            yield f"    node = {self.node}({arguments})"
            yield f"elif {self.out}_dtype in INEXACT:"
            yield f"    node = Complex{self.node}({arguments})"
        yield "else:"
        yield f"    return {', '.join(self.op.outputs)}"

    def _others_are_real(self) -> Iterator[str]:
        """The tests that a real first output leaves open. A holomorphic op has none."""
        op = self.op
        for name in self.differentiable if op.complex_grads is ComplexGrads.REFUSED else ():
            kind = self.kinds[name]
            if kind is Kind.LIST:
                yield f"all(item._data.dtype not in COMPLEX for item in {name})"
            elif kind is not Kind.OPERAND or not COMPLEX.isdisjoint(op.operand_dtypes):
                yield f"({name}_edge is None or {name}_edge.dtype not in COMPLEX)"
        for name in self.ported[1:]:
            yield f"({name} is None or {name}._data.dtype not in COMPLEX)"

    def _spread(self, name: str, suffix: str) -> str:
        return f"{'*' if self.kinds[name] is Kind.LIST else ''}{name}_{suffix}"

    def _any_edge(self, names: Iterable[str]) -> str:
        return " or ".join(
            f"any({name}_edge)" if self.kinds[name] is Kind.LIST else f"{name}_edge is not None"
            for name in names
        )

    def _saving(self, name: str) -> str:
        """The expression that keeps `name`. A tensor is kept only for a rule that will run."""
        if name in self.op.outputs:
            value = (
                f"save({name}, mode)"
                if name == self.out
                else f"(None if {name} is None else save({name}, mode))"
            )
        elif name not in self.kinds:
            tensor, _, fact = name.rpartition("_")
            return self._of_input(tensor, f"{{}}._data.{fact}")
        elif self.kinds[name] is Kind.ATTRIBUTE:
            return name
        else:
            value = self._of_input(name, "save({}, mode)")
        users = [user for rule in self.op.rules if name in rule.needs for user in rule.inputs]
        if self.op.is_composite or len(users) == len(self.differentiable):
            return value
        return f"{value} if {self._any_edge(users)} else None"

    def _restoring(self, name: str) -> str:
        template = f"{{}}.restore({self.op.name!r})"
        if name in self.ported:
            restored = f"self.attach({self.ported.index(name)}, {template.format(name)})"
            return restored if name == self.out else f"(None if {name} is None else {restored})"
        if name == self.out:
            return f"{name}.restore({self.op.name!r}, self)"
        if name in self.op.outputs:
            return f"(None if {name} is None else {template.format(name)})"
        return self._of_input(name, template) if name in self.kinds else name

    def node_class(self) -> Iterator[str]:
        yield f"class {self.node}({'Junction' if self.ported else 'Node'}):"
        yield "    __slots__ = ()"
        if not self.ported:
            yield "    __init__ = object.__init__  # `finish` fills the slots."
        yield f"    name = {self.op.name!r}"
        yield ""
        yield "    def backward(self, grad, edges):"
        yield from _indent(_indent(self._backward()))
        if self.complex_mixin is not None:
            yield from ("", "", f"class Complex{self.node}({self.complex_mixin}, {self.node}):")
            yield "    __slots__ = ()"

    def _backward(self) -> Iterator[str]:
        op = self.op
        if self.kept:
            yield f"{_tuple(self.kept)} = self.saved"
        if op.is_composite:
            yield "if current_mode().recording:"
            yield "    arguments = ("
            yield from (f"        {self._restoring(name)}," for name in op.parameters)
            yield "    )"
            yield "    return differentiate_body(op, arguments, grad, edges)"
        for position, name in enumerate(self.ported):
            yield f"{name}_grad = grad.get({position})"
        grads = _tuple(self._spread(name, "grad") for name in self.differentiable)
        if len(self.differentiable) == 1:
            yield from self._rule_call(op.rules[0])
        else:
            yield f"{_tuple(self._spread(name, 'edge') for name in self.differentiable)} = edges"
            for rule in op.rules:
                for name in rule.inputs:
                    is_list = self.kinds[name] is Kind.LIST
                    yield f"{name}_grad = {f'[None] * len({name}_edge)' if is_list else 'None'}"
                yield f"if {self._any_edge(rule.inputs)}:"
                yield from _indent(self._rule_call(rule))
        yield f"return {grads}"

    def _rule_call(self, rule: Rule) -> Iterator[str]:
        if "wanted" in rule.needs:
            if len(self.differentiable) == 1:
                yield "wanted = [edge is not None for edge in edges]"
            else:
                edges = _tuple(self._spread(name, "edge") for name in rule.inputs)
                yield f"wanted = [edge is not None for edge in {edges}]"
        results = ", ".join(f"{name}_grad" for name in rule.inputs)
        arguments = [self._restoring(need) for need in rule.needs]
        function = rule_name(rule)
        if self.op.fuses_rules and len(rule.needs) > 1:
            yield "is_large = getattr(grad._data, 'size', 0) >= LARGE"
            function = f"(fused_{function} if is_large else {function})"
        if sum(map(len, [function, *arguments])) < 70:
            yield f"{results} = {function}({', '.join(arguments)})"
        else:
            yield f"{results} = {function}("
            yield from (f"    {argument}," for argument in arguments)
            yield ")"

    def derived_functions(self) -> Iterator[list[str]]:
        op, signature = self.op, self.signature
        if op.api is None:
            return
        names = derived_names(op).values()
        if op.api.function and op.api.out:
            yield [
                f"def function_and_method({signature}, name=None, *, out=None):",
                f"    result = forward({signature})",
                f"    return result if out is None else deliver({op.name!r}, result, out)",
            ]
        elif op.api.function:
            yield [
                f"def function_and_method({signature}, name=None):",
                f"    return forward({signature})",
            ]
        if "in_place_twin" in names:
            yield [
                f"def in_place_twin({signature}, name=None):",
                f"    return apply_in_place('{op.name}_', forward, {signature})",
            ]
        if "operator" in names:
            yield list(self.forward(is_operator=True))
        if "reflected_operator" in names:
            yield [
                f"def reflected_operator({', '.join(reversed(op.parameters))}):",
                f"    return operator({signature})",
            ]
