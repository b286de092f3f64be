"""A small language for writing LLVM IR, so that a kernel reads like the loop nest it is.

Python's own loops and conditions run while the kernel is built, and so unroll and specialise it.
`Builder.loop` and `Builder.when` become control flow in the machine code.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from oarlock.backends.cpu.runtime.target import Target

Number: TypeAlias = "Value | int | float"
Index: TypeAlias = "Value | int"

_MANGLED = {"float": "f32", "double": "f64", "ptr": "p0"}


class Type(NamedTuple):
    element: str
    # Zero for a scalar.
    lanes: int = 0

    @property
    def is_float(self) -> bool:
        return self.element in ("float", "double")

    @property
    def mangled(self) -> str:
        return (f"v{self.lanes}" if self.lanes else "") + _MANGLED.get(self.element, self.element)

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element


INDEX = Type("i64")
FLOAT = Type("float")
ADDRESS = Type("ptr")


class Value:
    """A scalar or vector in a register. Operators mix it with Python numbers and with scalars."""

    def __init__(self, builder: Builder, type_: Type, name: str) -> None:
        self.builder = builder
        self.type = type_
        self.name = name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def _binary(self, other: Number, integer: str, floating: str = "", swap: bool = False) -> Value:
        left, right = self.builder.unify(*((other, self) if swap else (self, other)))
        instruction = floating if left.type.is_float else integer
        is_test = "cmp" in instruction
        result = Type("i1", left.type.lanes) if is_test else left.type
        return self.builder.emit(result, f"{instruction} {left}, {right.name}")

    def __add__(self, other: Number) -> Value:
        return self._binary(other, "add", "fadd")

    def __sub__(self, other: Number) -> Value:
        return self._binary(other, "sub", "fsub")

    def __rsub__(self, other: Number) -> Value:
        return self._binary(other, "sub", "fsub", swap=True)

    def __mul__(self, other: Number) -> Value:
        return self._binary(other, "mul", "fmul")

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Number) -> Value:
        return self._binary(other, "", "fdiv")

    def __rtruediv__(self, other: Number) -> Value:
        return self._binary(other, "", "fdiv", swap=True)

    def __floordiv__(self, other: Index) -> Value:
        """For integers that are not negative."""
        return self._binary(other, "udiv")

    def __divmod__(self, other: Index) -> tuple[Value, Value]:
        return self // other, self._binary(other, "urem")

    def __neg__(self) -> Value:
        return self.builder.emit(self.type, f"fneg {self}")

    def __abs__(self) -> Value:
        return self.builder.intrinsic("fabs", self)

    def __lshift__(self, bits: int) -> Value:
        return self._binary(bits, "shl")

    def __rshift__(self, bits: int) -> Value:
        """Keeps the sign."""
        return self._binary(bits, "ashr")

    def __xor__(self, other: Value) -> Value:
        return self._binary(other, "xor")

    def __and__(self, other: Index) -> Value:
        return self._binary(other, "and")

    def __or__(self, other: Value) -> Value:
        return self._binary(other, "or")

    def __invert__(self) -> Value:
        return self._binary(-1, "xor")

    def __lt__(self, other: Number) -> Value:
        return self._binary(other, "icmp slt", "fcmp olt")

    def __le__(self, other: Number) -> Value:
        return self._binary(other, "icmp sle", "fcmp ole")

    def __gt__(self, other: Number) -> Value:
        return self._binary(other, "icmp sgt", "fcmp ogt")

    def __ge__(self, other: Number) -> Value:
        return self._binary(other, "icmp sge", "fcmp oge")

    def equals(self, other: Number) -> Value:
        return self._binary(other, "icmp eq", "fcmp oeq")

    def is_index_below(self, bound: Index) -> Value:
        """`0 <= self < bound`"""
        return self._binary(bound, "icmp ult")

    def __bool__(self) -> bool:
        raise TypeError("a run-time value cannot decide Python's control flow: use Builder.when")

    def convert(self, instruction: str, type_: Type) -> Value:
        return self.builder.emit(type_, f"{instruction} {self} to {type_}")

    def to(self, instruction: str, element: str) -> Value:
        """`convert`, lane by lane."""
        return self.convert(instruction, Type(element, self.type.lanes))

    def splat(self, lanes: int) -> Value:
        vector = Type(self.type.element, lanes)
        first = self.builder.emit(vector, f"insertelement {vector} poison, {self}, i64 0")
        return first.shuffle(first, [0] * lanes)

    def shuffle(self, other: Value, picks: Sequence[int]) -> Value:
        """The lanes `picks` of this vector followed by `other`."""
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        result = Type(self.type.element, len(picks))
        return self.builder.emit(result, f"shufflevector {self}, {other}, {mask}")


class Pointer:
    """The address of elements of one type. Adding to it counts in elements."""

    def __init__(self, address: Value, element: str) -> None:
        self.address = address
        self.element = element
        self.builder = address.builder

    def __add__(self, offset: Index) -> Pointer:
        index = self.builder.lift(offset, INDEX)
        text = f"getelementptr {self.element}, {self.address}, {index}"
        return Pointer(self.builder.emit(ADDRESS, text), self.element)

    def __getitem__(self, offset: Index) -> Value:
        return (self + offset).load(0)

    def __setitem__(self, offset: Index, value: Number) -> None:
        (self + offset).store(self.builder.lift(value, Type(self.element)))

    def load(self, lanes: int, count: Index | None = None) -> Value:
        """A vector. With `count`, only that many lanes are read and the rest are zero."""
        type_ = Type(self.element, lanes)
        if count is None:
            return self.builder.emit(type_, f"load {type_}, {self.address}, align 1")
        if isinstance(count, int) and 0 < count < lanes:
            zeros = self.builder.constant(0, Type(self.element, count))
            return self.load(count).shuffle(zeros, [min(lane, count) for lane in range(lanes)])
        arguments = (
            self.address,
            self.builder.first_lanes(lanes, count),
            self.builder.constant(0, type_),
        )
        return self.builder.call(
            f"llvm.masked.load.{type_.mangled}.p0", type_, *self._aligned(arguments, 1)
        )

    def store(self, value: Value, count: Index | None = None) -> None:
        """With `count`, only that many lanes are written."""
        if count is None:
            self.builder.statement(f"store {value}, {self.address}, align 1")
        elif isinstance(count, int) and 0 < count < value.type.lanes:
            # Some processors take dozens of cycles over a masked store.
            self.store(value.shuffle(value, range(count)))
        else:
            arguments = value, self.address, self.builder.first_lanes(value.type.lanes, count)
            self.builder.call(
                f"llvm.masked.store.{value.type.mangled}.p0", None, *self._aligned(arguments, 2)
            )

    def prefetch(self, *, nearest_cache: bool = True) -> None:
        """Start to fetch a cache line. The address need not be valid."""
        options = (self.builder.constant(n, Type("i32")) for n in (0, 3 if nearest_cache else 2, 1))
        self.builder.call("llvm.prefetch.p0", None, self.address, *options)

    def _aligned(self, arguments: tuple[Value, ...], position: int) -> tuple[Value, ...]:
        # LLVM 22 dropped this operand, and upgrades IR that still has it.
        alignment = self.builder.constant(1, Type("i32"))
        return *arguments[:position], alignment, *arguments[position:]


class Variable:
    """A value that loops can change. LLVM keeps it in a register."""

    def __init__(self, slot: Value, type_: Type) -> None:
        self._slot = Pointer(slot, type_.element)
        self._type = type_

    @property
    def value(self) -> Value:
        return self._slot.load(self._type.lanes)

    @value.setter
    def value(self, value: Number) -> None:
        self._slot.store(self._slot.builder.lift(value, self._type))


class Builder:
    """Writes one function that returns nothing."""

    def __init__(self, target: Target, name: str, parameters: Sequence[Type]) -> None:
        self.target = target
        self._name = name
        self._numbers = itertools.count()
        self._declarations: dict[str, str] = {}
        self._slots: list[str] = []
        self._lines: list[str] = []
        self.parameters = [Value(self, type_, self._fresh("%")) for type_ in parameters]

    def source(self) -> str:
        header = f"define void @{self._name}({', '.join(map(str, self.parameters))}) nounwind"
        # "no-builtins" keeps copy loops from turning into calls of the C library.
        body = [f'{header} "no-builtins" {{', *self._slots, *self._lines, "  ret void", "}"]
        return "\n".join([*self._declarations.values(), *body, ""])

    def _fresh(self, prefix: str) -> str:
        return f"{prefix}v{next(self._numbers)}"

    def statement(self, text: str) -> None:
        self._lines.append(f"  {text}")

    def emit(self, type_: Type, text: str) -> Value:
        name = self._fresh("%")
        self.statement(f"{name} = {text}")
        return Value(self, type_, name)

    def call(self, function: str | Value, result: Type | None, *arguments: Value) -> Value:
        """Call an intrinsic by name, or any function by its address."""
        if isinstance(function, str):
            types = ", ".join(str(argument.type) for argument in arguments)
            self._declarations[function] = f"declare {result or 'void'} @{function}({types})"
        callee = f"@{function}" if isinstance(function, str) else function.name
        text = f"call {result or 'void'} {callee}({', '.join(map(str, arguments))})"
        if result is not None:
            return self.emit(result, text)
        self.statement(text)
        return Value(self, INDEX, "poison")

    def constant(self, number: float, type_: Type) -> Value:
        if type_.is_float:
            rounded = np.float32(number) if type_.element == "float" else number
            text = "0x" + struct.pack(">d", rounded).hex()
        else:
            text = str(int(number))
        return Value(self, type_, f"splat ({type_.element} {text})" if type_.lanes else text)

    def zeros(self, lanes: int) -> Value:
        return self.constant(0, Type("float", lanes))

    def lift(self, number: Number, type_: Type) -> Value:
        if not isinstance(number, Value):
            return self.constant(number, type_)
        return number.splat(type_.lanes) if type_.lanes and not number.type.lanes else number

    def unify(self, *numbers: Number) -> list[Value]:
        """The numbers as values of one type: the widest among them."""
        types = [number.type for number in numbers if isinstance(number, Value)]
        type_ = max(types, key=lambda type_: type_.lanes, default=INDEX)
        return [self.lift(number, type_) for number in numbers]

    def variable(self, initial: Number) -> Variable:
        (value,) = self.unify(initial)
        slot = Value(self, ADDRESS, self._fresh("%"))
        self._slots.append(f"  {slot.name} = alloca {value.type}")
        variable = Variable(slot, value.type)
        variable.value = value
        return variable

    def local_array(self, element: str, length: int) -> Pointer:
        """Memory on the thread's stack."""
        slot = Value(self, ADDRESS, self._fresh("%"))
        self._slots.append(f"  {slot.name} = alloca {element}, i64 {length}, align 64")
        return Pointer(slot, element)

    def select(self, condition: Value, if_true: Number, if_false: Number) -> Value:
        first, second = self.unify(if_true, if_false)
        if condition.type.lanes:
            type_ = Type(first.type.element, condition.type.lanes)
            first, second = self.lift(first, type_), self.lift(second, type_)
        return self.emit(first.type, f"select {condition}, {first}, {second}")

    def lane_numbers(self, lanes: int) -> Value:
        numbers = ", ".join(f"i32 {lane}" for lane in range(lanes))
        return Value(self, Type("i32", lanes), f"<{numbers}>")

    def first_lanes(self, lanes: int, count: Index) -> Value:
        """A vector of conditions, of which the first `count` hold."""
        bounded = self.minimum(self.lift(count, INDEX), lanes).convert("trunc", Type("i32"))
        return self.lane_numbers(lanes) < bounded

    def minimum(self, first: Index, second: Index) -> Value:
        return self.call("llvm.smin.i64", INDEX, *self.unify(first, second))

    def maximum(self, first: Index, second: Index) -> Value:
        return self.call("llvm.smax.i64", INDEX, *self.unify(first, second))

    def intrinsic(self, name: str, *arguments: Number) -> Value:
        """A function of LLVM's whose arguments and result share a type, such as "sqrt"."""
        values = self.unify(*arguments)
        return self.call(f"llvm.{name}.{values[0].type.mangled}", values[0].type, *values)

    def multiply_add(self, first: Number, second: Number, addend: Number) -> Value:
        return self.intrinsic("fmuladd", first, second, addend)

    def transposed(self, vectors: list[Value]) -> list[Value]:
        """The columns of a square block."""
        size, distance = len(vectors), 1
        while distance < size:
            # Swap the off-diagonal corners of every square of side 2 * distance.
            low = [lane + size - distance if lane & distance else lane for lane in range(size)]
            high = [lane + size if lane & distance else lane + distance for lane in range(size)]
            vectors = [
                vectors[row & ~distance].shuffle(
                    vectors[row | distance], high if row & distance else low
                )
                for row in range(size)
            ]
            distance *= 2
        return vectors

    def _label(self, name: str) -> None:
        self._lines.append(f"{name}:")

    def _jump(self, name: str) -> None:
        self.statement(f"br label %{name}")

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, after = self._fresh("then."), self._fresh("endif.")
        self.statement(f"br {condition}, label %{body}, label %{after}")
        self._label(body)
        yield
        self._jump(after)
        self._label(after)

    @contextmanager
    def repeat(self) -> Iterator[_Loop]:
        """A loop that runs until its `require` fails."""
        head, loop = self._fresh("loop."), _Loop(self, self._fresh("done."))
        self._jump(head)
        self._label(head)
        yield loop
        self._jump(head)
        self._label(loop.exit)

    @contextmanager
    def loop(self, start: Index, stop: Index, step: Index = 1) -> Iterator[Value]:
        """`for index in range(start, stop, step)`, with a positive step."""
        counter = self.variable(start)
        with self.repeat() as loop:
            index = counter.value
            loop.require(index < stop)
            yield index
            counter.value = self.emit(INDEX, f"add nsw {index}, {self.lift(step, INDEX).name}")

    def pieces(self, length: Value, width: int) -> Iterator[tuple[Value, Value | None]]:
        """Emit a Python loop's body twice: for whole pieces of `width`, and for what is left.

        Yields the offset, and the `count` to give to loads and stores.
        """
        whole = length // width * width
        with self.loop(0, whole, width) as offset:
            yield offset, None
        with self.when(whole < length):
            yield whole, length - whole


class _Loop(NamedTuple):
    builder: Builder
    exit: str

    def require(self, condition: Value) -> None:
        """Leave the loop unless `condition` holds."""
        rest = self.builder._fresh("body.")
        self.builder.statement(f"br {condition}, label %{rest}, label %{self.exit}")
        self.builder._label(rest)
