"""Loop fusion: elementwise ops over one shape, and reductions of them, become one instruction.

One sweep gathers instructions into groups. A group is open until something outside reads one of
its results, and it runs where its last member stood. So every reader comes after it, and no open
group depends on another: any two may merge without making a cycle.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field

from oarlock.compiler.fusion_op import Member, as_member, fused_instruction
from oarlock.compiler.loops import CpuLoops, Loops
from oarlock.core.graph import Graph, Instruction, Region, Value
from oarlock.foundation.dims import Shape

# A longer loop takes longer to compile, runs out of registers, and saves little more traffic.
MOST_MEMBERS = 32
_ON_CPU = CpuLoops()


def fuse(graph: Graph, loops: Loops = _ON_CPU) -> Graph:
    """A graph with the same outputs and effects, for running only: fused ops have no gradient."""
    sweep = _Sweep(loops)
    for position, instruction in enumerate(graph.instructions):
        sweep.visit(position, instruction)

    needed = set(graph.outputs)
    backwards: list[Instruction | Region] = []
    for position, instruction in reversed(list(enumerate(graph.instructions))):
        group = sweep.group_at.get(position)
        if group is not None and group.is_worth_a_loop:
            if position != max(group.members):
                continue
            members = [group.members[each] for each in sorted(group.members)]
            if needed.isdisjoint(value for member in members for value in member.results):
                continue
            instruction = fused_instruction(members, needed, sweep.sources, loops)
        elif any(value in sweep.sources and value not in needed for value in instruction.results):
            continue
        needed.update(instruction.operands)
        backwards.append(instruction)
    return dataclasses.replace(graph, instructions=backwards[::-1])


@dataclass(eq=False)
class _Group:
    shape: Shape
    # The axes of its reductions, if it has any.
    axes: tuple[int, ...]
    # By position in the graph.
    members: dict[int, Member] = field(default_factory=dict)
    is_open: bool = True

    def can_absorb(self, other: _Group) -> bool:
        return (
            other.is_open
            and other.shape == self.shape
            and (other.axes == self.axes or not other.axes or not self.axes)
            and len(other.members) + len(self.members) <= MOST_MEMBERS
        )

    @property
    def is_worth_a_loop(self) -> bool:
        first, *others = self.members.values()
        return bool(others) or not first.traits.is_fast_alone


class _Sweep:
    def __init__(self, loops: Loops) -> None:
        self._loops = loops
        self.group_at: dict[int, _Group] = {}
        # What each large broadcast repeats. Loops read that, and never store the repeats.
        self.sources: dict[Value, Value] = {}
        # The positions of the member that made a value, and of the last one to read all of it.
        self._maker: dict[Value, int] = {}
        self._reader: dict[Value, int] = {}

    def visit(self, position: int, instruction: Instruction | Region) -> None:
        member, operands = as_member(instruction, self._loops), instruction.operands
        if member is None:
            self._close_makers(operands)
        elif member.traits.is_copy and all(x.shape != member.shape for x in operands):
            self._close_makers(operands)
            if len(operands) == len(member.results) == 1:
                self.sources[member.results[0]] = self.sources.get(operands[0], operands[0])
        else:
            self._join(position, member)

    def _close_makers(self, values: Iterable[Value]) -> None:
        for value in values:
            if value in self._maker:
                self.group_at[self._maker[value]].is_open = False

    def _join(self, position: int, member: Member) -> None:
        operands = member.instruction.operands
        whole = [x for x in operands if x.shape == member.shape and x not in self.sources]
        # Smaller operands, among them the totals of reductions, are computed once, beforehand.
        self._close_makers(x for x in operands if x not in whole)
        self.group_at[position] = group = _Group(member.shape, member.axes, {position: member})
        for value in whole:
            if value in self._maker and not self._try_absorb(group, self._maker[value]):
                self._close_makers([value])
        # Ops that read the same array share one pass over it.
        for value in whole:
            if value in self._reader:
                self._try_absorb(group, self._reader[value])
            self._reader[value] = position
        self._maker |= dict.fromkeys(member.results, position)

    def _try_absorb(self, group: _Group, position: int) -> bool:
        """Whether the member at `position` is now in `group`."""
        other = self.group_at[position]
        if other is not group and group.can_absorb(other):
            group.members |= other.members
            group.axes = group.axes or other.axes
            self.group_at |= dict.fromkeys(other.members, group)
        return self.group_at[position] is group
