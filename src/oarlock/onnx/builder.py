"""Adding nodes to an ONNX graph, with plain numbers and symbolic sizes among their inputs."""

from __future__ import annotations

import contextlib
import itertools
from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim, Symbol, Symbolic
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.onnx import schemas, sizes
from oarlock.onnx.nodes import Block, Node, Port
from oarlock.onnx.wires import Wire

# Elements. Equal constants up to this size are stored once.
_LARGEST_SHARED = 64


class Builder:
    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.block = Block()
        # The op that is being translated.
        self.source = ""
        # For each symbolic size, a value and the axis of it that has that size.
        self.symbols: ChainMap[Symbol, tuple[Wire, int]] = ChainMap()
        self._known: ChainMap[Hashable, Node] = ChainMap()
        self._constants: dict[Hashable, Port] = {}

    def node(self, kind: str, *inputs: Any, since: int = 0, **options: Any) -> Wire:
        """The first output of an operator. See `nodes`."""
        return self.nodes(kind, inputs, 1, since=since, **options)[0]

    def nodes(
        self, kind: str, inputs: Sequence[Any], count: int, since: int = 0, **options: Any
    ) -> list[Wire]:
        """`count` outputs of an operator, which has the meaning that we need from opset `since`.

        An option is an attribute or an input, as the opset has it, and is left out if it is None.
        """
        options = {name: value for name, value in options.items() if value is not None}
        form = schemas.fit(kind, max(self.opset, since), inputs, options)
        ports = [None if each is None else self.wire(*each).port for each in form.inputs]
        types = form.output_dtypes[:count]
        if kind == "Cast":
            types = [onnx.helper.tensor_dtype_to_np_dtype(options["to"])]
        node = Node(kind, ports, list(map(Port, types)), form.attributes, form.opset, self.source)
        key = kind, tuple(ports), repr(form.attributes), count
        if kind.startswith("Random") or self._known.setdefault(key, node) is node:
            self.block.nodes.append(node)
        else:
            node = self._known[key]
        return [Wire(self, port) for port in node.outputs]

    def append(
        self, kind: str | None, inputs: Sequence[Wire | None], types: Sequence[Any], **options: Any
    ) -> list[Wire]:
        """Add a node as it is given, with outputs of these dtypes."""
        ports, outputs = [x.port if x else None for x in inputs], list(map(Port, types))
        self.block.nodes.append(Node(kind, ports, outputs, options, self.opset, self.source))
        return [Wire(self, port) for port in outputs]

    @contextlib.contextmanager
    def inside(self) -> Iterator[Block]:
        """Build a branch or a loop's body, whose values and sizes stay within it."""
        outer = self.block, self.symbols, self._known
        self.block = Block()
        self.symbols, self._known = self.symbols.new_child(), self._known.new_child()
        try:
            yield self.block
        finally:
            self.block, self.symbols, self._known = outer

    def constant(self, array: Array, name: str | None = None) -> Wire:
        port = Port(array.dtype, array, name)
        if name is None and array.size <= _LARGEST_SHARED:
            port = self._constants.setdefault((array.dtype, array.shape, array.tobytes()), port)
        return Wire(self, port, array.shape)

    def wire(self, value: Any, dtype: NumpyDType = dtypes.INT64) -> Wire:
        """A wire, a number, a symbolic size, or a list of those last two, as a wire of `dtype`."""
        if isinstance(value, Wire):
            return self.cast(value, dtype)
        if isinstance(value, Symbolic):
            return self.cast(sizes.computed(self, value.expression), dtype)
        if not schemas.is_variable(value):
            return self.constant(np.array(value).astype(dtype))
        parts = []
        for is_variable, run in itertools.groupby(value, schemas.is_variable):
            if is_variable:
                parts += [self.unsqueeze(self.wire(each, dtype), 0) for each in run]
            else:
                parts.append(self.wire(list(run), dtype))
        return self.node("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    def learn_sizes(self, wire: Wire) -> None:
        """Note the symbols that stand alone in the wire's shape."""
        for axis, size in enumerate(wire.shape):
            if isinstance(size, Dim) and (symbol := size.as_symbol()) is not None:
                self.symbols.setdefault(symbol, (wire, axis))

    def data_decides(self, size: Any) -> bool:
        """Whether a size needs more than the shapes of the model's inputs, which have names."""
        symbols = size.symbols() if isinstance(size, Symbolic) else ()
        return any(self.symbols[symbol][0].port.name is None for symbol in symbols)

    def cast(self, x: Wire, dtype: NumpyDType) -> Wire:
        if x.dtype == dtype:
            return x
        to = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        return self.node("Cast", x, to=to, since=13 if dtype == dtypes.BFLOAT16 else 0)

    def unsqueeze(self, x: Wire, *axes: int) -> Wire:
        return self.node("Unsqueeze", x, axes=axes) if axes else x

    def where(self, condition: Wire, x: Any, y: Any) -> Wire:
        """One of `x` and `y` may be a number."""
        if (x if isinstance(x, Wire) else y).dtype == dtypes.BOOL:  # Runtimes lack that kernel.
            return self.node("Or", condition & x, ~condition & y)
        return self.node("Where", condition, x, y)
