"""The backward engine: runs grad nodes in dependency order, without recursion."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from numpy import ndarray

from oarlock.backends import devices
from oarlock.core.accumulation import accumulate
from oarlock.core.autocast import autocasting, current_policy
from oarlock.core.graph import Value
from oarlock.core.junction import Bundle, Stepwise
from oarlock.core.mode import set_recording
from oarlock.core.node import Edges, Gradients, Leaf, Node, Watchers
from oarlock.core.ownership import exclusive
from oarlock.core.pass_end import as_a_pass
from oarlock.core.patches import Patch
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import device_among
from oarlock.foundation.dims import Dim, Shape, largest, same
from oarlock.foundation.dtypes import INEXACT
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.foundation.probes import Activity, probed


def backpropagate(
    roots: Sequence[Node], seeds: Sequence[Tensor], *, retain_graph: bool, create_graph: bool
) -> None:
    """Add to the `.grad` of every leaf below `roots`."""
    _Run(roots, retain_graph, None).execute(seeds, create_graph)


def differentiate(
    roots: Sequence[Node],
    seeds: Sequence[Tensor],
    targets: Collection[Node],
    *,
    retain_graph: bool,
    create_graph: bool,
    barriers: Collection[Node] = (),
) -> dict[Node, Tensor]:
    """The gradient at each target that one reaches. Nothing flows on from `barriers`."""
    run = _Run(roots, retain_graph, _edges_towards(targets, roots, set(barriers)), set(targets))
    run.execute(seeds, create_graph)
    return run.captured


def _edges_towards(
    targets: Collection[Node], roots: Sequence[Node], barriers: set[Node]
) -> dict[Node, Edges]:
    """The nodes that have a target below them, with None for the edges that lead to none."""
    parents: dict[Node, list[Node]] = {root: [] for root in roots}
    stack = list(parents)
    while stack:
        node = stack.pop()
        for edge in () if node in barriers else node.edges:
            if edge is not None:
                if edge not in parents:
                    parents[edge] = []
                    stack.append(edge)
                parents[edge].append(node)
    stack = [target for target in targets if target in parents]
    useful = set(stack)
    running: set[Node] = set()
    while stack:
        for parent in parents[stack.pop()]:
            running.add(parent)
            if parent not in useful:
                useful.add(parent)
                stack.append(parent)
    return {node: [edge if edge in useful else None for edge in node.edges] for node in running}


class _Run:
    """One backward pass. Its state is its own, so passes may nest and run side by side."""

    def __init__(
        self,
        roots: Sequence[Node],
        retain_graph: bool,
        pruned: dict[Node, Edges] | None,
        targets: Collection[Node] = (),
    ) -> None:
        self.roots = roots
        self.retain_graph = retain_graph
        # None for a whole-graph pass, which is the only kind that touches `.grad`.
        self.pruned = pruned
        self.targets = targets
        self.captured: dict[Node, Tensor] = {}
        self.arrived: dict[Node, Any] = {}
        # The nodes whose arrived gradient nothing else holds.
        self.patched: set[Node] = set()
        self.waiting_for = self._count_dependencies()
        self.ready = [root for root in dict.fromkeys(roots) if not self.waiting_for[root]]

    def _count_dependencies(self) -> dict[Node, int]:
        counts = dict.fromkeys(self.roots, 0)
        stack = list(counts)
        pruned = self.pruned
        while stack:
            node = stack.pop()
            edges = node.edges if pruned is None else pruned.get(node, ())
            if edges and node.saved is None:
                raise freed_error(node)
            for edge in edges:
                if edge in counts:
                    counts[edge] += 1
                elif edge is not None:
                    counts[edge] = 1
                    stack.append(edge)
        return counts

    @probed(Activity.BACKWARD, "backward")
    def execute(self, seeds: Sequence[Tensor], create_graph: bool) -> None:
        if current_policy() is not None:
            with autocasting(None):  # Gradient rules keep to the dtypes that forward chose.
                self.execute(seeds, create_graph)
            return
        was_recording = set_recording(create_graph)
        try:
            for root, seed in zip(self.roots, seeds, strict=True):
                self._deliver(root, seed, root)
            as_a_pass(self._run_ready_nodes)
        finally:
            set_recording(was_recording)

    def _run_ready_nodes(self) -> None:
        """The hot loop. Whatever a plain node does not need is in other methods."""
        ready, arrived, waiting_for = self.ready, self.arrived, self.waiting_for
        has_gpu, frees = devices.gpu_is_started(), not self.retain_graph
        is_plain_pass = self.pruned is None and not has_gpu
        run_other_node = self._run_on_its_device if has_gpu else self._run_other_node
        while ready:
            node = ready.pop()
            edges = node.edges
            try:
                if is_plain_pass and edges and node.watchers is None and node in arrived:
                    grads = node.backward(arrived.pop(node), edges)
                else:
                    edges, grads = run_other_node(node)
            except TypeError as error:
                # A nested or concurrent pass has freed the node since this one began.
                if node.saved is None:
                    raise freed_error(node) from error
                raise
            if frees and edges:
                node.saved = None
            position = 0  # Counting by hand is quicker than `zip` or `enumerate`.
            for edge in edges:
                if edge is not None:
                    grad = grads[position]
                    if (
                        type(grad) is Tensor
                        and type(data := grad._data) is ndarray
                        and data.shape == edge.shape
                        and data.dtype is edge.dtype
                        and edge not in arrived
                    ):
                        arrived[edge] = grad
                    elif grad is not None:
                        self._deliver(edge, grad, node)
                    if waiting_for[edge] == 1:
                        ready.append(edge)
                    else:
                        waiting_for[edge] -= 1
                position += 1  # noqa: SIM113
            # A leaf takes over a gradient's memory only if nothing else holds it.
            grads, grad = (), None

    def _run_on_its_device(self, node: Node) -> tuple[Edges, Sequence[Any]]:
        """What a gradient rule makes from nothing belongs with the gradient that it was given."""
        with devices.using(_device_of_gradient(self.arrived.get(node))):
            return self._run_other_node(node)

    def _run_other_node(self, node: Node) -> tuple[Edges, Sequence[Any]]:
        """A leaf, a watched node, one that no gradient reached, or any node of a pruned pass."""
        arrived, watchers = self.arrived, node.watchers
        edges = node.edges if self.pruned is None else self.pruned.get(node, ())
        if node not in arrived:
            self._tell_listeners(node)
            return edges, (None,) * len(edges)
        if watchers is not None:
            self._run_hooks(node, watchers)
        if node in self.targets:
            self.captured[node] = arrived[node]
        holder = [arrived.pop(node)]
        if not edges:
            if self.pruned is None and isinstance(node, Leaf):
                accumulate(node, holder)
                if watchers is not None:
                    self._tell_listeners(node)
            return (), ()
        if watchers is None:
            return edges, node.backward(holder.pop(), edges)
        self._tell_listeners(node)
        if watchers.supervisor is not None:
            return edges, watchers.supervisor(node, holder.pop(), edges)
        if isinstance(node, Stepwise):
            return self._run_in_steps(node, holder.pop(), edges)
        return edges, node.backward(holder.pop(), edges)

    def _run_in_steps(
        self, node: Stepwise, bundle: Bundle, edges: Edges
    ) -> tuple[Edges, Gradients]:
        """Settle each leaf as its gradient comes. Returns the edges and gradients that remain."""
        remaining = list(edges)
        grads: list[Tensor | None] = [None] * len(edges)
        for position, grad in node.steps(bundle, edges, frees=not self.retain_graph):
            edge = edges[position]
            # A hook must wait: it might change a tensor that the later steps read.
            is_hooked = edge is not None and edge.watchers is not None and edge.watchers.hooks
            if isinstance(edge, Leaf) and self.waiting_for[edge] == 1 and not is_hooked:
                remaining[position] = None
                self._deliver(edge, grad, node)
                del grad
                self._run_other_node(edge)
            else:
                grads[position] = grad
        return remaining, grads

    def _tell_listeners(self, node: Node) -> None:
        if node.watchers is not None and self.pruned is None:
            for listener in node.watchers.listeners:
                listener(node)

    def _deliver(self, node: Node, grad: Any, sender: Node) -> None:
        arrived = self.arrived
        if type(grad) is Bundle:
            arrived[node] = Bundle(arrived[node] | grad) if node in arrived else grad
            return
        if type(grad) is Patch:
            if (grad.shape, grad.values._data.dtype) == (node.shape, node.dtype):
                self._deliver_patch(node, grad)
                return
            grad = grad.spelled_out()
        data = grad._data
        if type(data) is Value or data.shape != node.shape or data.dtype is not node.dtype:
            grad = _conform(grad, node, sender.name)
        arrived[node] = OPS["add"].forward(arrived[node], grad) if node in arrived else grad

    def _deliver_patch(self, node: Node, patch: Patch) -> None:
        if node not in self.arrived:
            self.arrived[node] = patch.spelled_out()
        else:
            if node not in self.patched:
                self.arrived[node] = OPS["clone"].forward(self.arrived[node])
            patch.add_to(self.arrived[node])
        self.patched.add(node)

    def _run_hooks(self, node: Node, watchers: Watchers) -> None:
        if self.pruned is not None and isinstance(node, Leaf):
            return  # As in Paddle, a leaf's hooks belong to the accumulation of its `.grad`.
        for hook in list(watchers.hooks.values()):
            grad = self.arrived[node] = exclusive([self.arrived.pop(node)])
            replacement = hook(grad)
            if replacement is not None:
                self.arrived[node] = _checked_replacement(replacement, node)
            del grad, replacement


def _device_of_gradient(grad: Tensor | Bundle | None) -> devices.Device:
    return device_among(grad.values() if isinstance(grad, Bundle) else [grad]) or devices.current()


def freed_error(node: Node) -> RuntimeError:
    return RuntimeError(
        f"backward: an earlier backward pass has freed the graph through {node.name}. "
        "Pass retain_graph=True to that one to go through the graph again."
    )


def _conform(grad: Tensor, node: Node, sender: str) -> Tensor:
    """Undo the broadcast and the cast that an op applied to its input."""
    shape, wanted = grad._data.shape, node.shape
    if type(grad._data) is Value and _has_symbols(shape, wanted):
        grad = _sum_to_symbolic(grad, wanted)
    elif shape != wanted:
        added = len(shape) - len(wanted)
        if added < 0 or any(w != s and w != 1 for s, w in zip(shape[added:], wanted, strict=True)):
            raise invalid(sender, f"to return a gradient of shape {list(wanted)}", list(shape))
        stretched = [
            added + axis for axis, size in enumerate(wanted) if size != shape[added + axis]
        ]
        grad = OPS["sum"].forward(grad, (*range(added), *stretched), bool(stretched))
        if added and stretched:
            grad = OPS["reshape"].forward(grad, wanted)
    if grad._data.dtype != node.dtype:
        grad = OPS["cast"].forward(grad, node.dtype)
    return grad


def _has_symbols(shape: Shape, wanted: Shape) -> bool:
    return len(shape) >= len(wanted) and any(isinstance(size, Dim) for size in (*shape, *wanted))


def _sum_to_symbolic(grad: Tensor, wanted: Shape) -> Tensor:
    """Any size may turn out to be 1, so an axis that differs is split into repeats and the rest."""
    shape = grad._data.shape
    added = len(shape) - len(wanted)
    split, summed = list(shape[:added]), list(range(added))
    for size, target in zip(shape[added:], wanted, strict=True):
        if not same(size, target):
            summed.append(len(split))
            split.append(size // largest(target, 1))
        split.append(target)
    if len(split) > len(shape):
        grad = OPS["reshape"].forward(OPS["contiguous"].forward(grad), tuple(split))
    total: Tensor = OPS["sum"].forward(grad, tuple(summed), False) if summed else grad
    return total


def _checked_replacement(grad: object, node: Node) -> Tensor:
    if not isinstance(grad, Tensor):
        raise wrong_type("gradient hook", "to return a Tensor or None", type(grad).__name__)
    if grad._data.dtype not in INEXACT:
        raise wrong_type("gradient hook", "to return a floating tensor", grad._data.dtype)
    if grad._data.shape != node.shape:
        raise invalid("gradient hook", f"to return shape {list(node.shape)}", list(grad.shape))
    return _conform(grad, node, "gradient hook")
