"""The base class of models and their parts."""

from __future__ import annotations

import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

from oarlock.backends import devices
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.nn import hooks
from oarlock.nn.hooks import Hook, HookRemoveHelper, Hooks
from oarlock.nn.initializer import Initializer
from oarlock.nn.layer_conversion import Conversion
from oarlock.nn.layer_helper import LayerHelper
from oarlock.nn.layer_module_methods import ModuleMethods
from oarlock.nn.layer_saving import Saving
from oarlock.nn.members import Members
from oarlock.nn.naming import snake_case, unique_name
from oarlock.nn.parameter import AttrLike, Parameter, new_parameter
from oarlock.ops.memory import full
from oarlock.tensor.arguments import Ints, accepts_aliases
from oarlock.tensor.devices import Device, resolved

L = TypeVar("L", bound="Layer | None")
P = TypeVar("P", bound="Parameter | None")

# The attributes that hold a layer's members, under Paddle's names, and what each one takes.
_TABLES = {"_parameters": "Parameter", "_sub_layers": "Layer", "_buffers": "Tensor"}


class Layer(Saving, Conversion, ModuleMethods):
    """A function with state. Subclass it, assign its parts in `__init__`, and write `forward`.

    A `Parameter` or a `Layer` assigned to an attribute is registered as one, and any other tensor
    as a buffer that `state_dict` leaves out.
    """

    _parameters: Members[Any]
    _sub_layers: Members[Any]
    _buffers: Members[Any]
    # The names of parameters that `amp.decorate` leaves as they are.
    _float32_parameters: tuple[str, ...] = ()

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = "float32") -> None:
        for table in _TABLES:
            setattr(self, table, {})
        self.training = True
        self._full_name = unique_name(name_scope or snake_case(type(self).__name__))
        self._dtype = dtype
        self._non_persistable_buffer_names_set: set[str] = set()
        self._forward_pre_hooks: Hooks = OrderedDict()
        self._forward_post_hooks: Hooks = OrderedDict()
        self._state_dict_hooks: Hooks = OrderedDict()
        self._helper = LayerHelper(self._full_name)
        self._built = False
        if type(self)._build_once is not Layer._build_once:
            self.register_forward_pre_hook(hooks.build_once, with_kwargs=True)

    # Calling

    def __call__(self, /, *inputs: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_post_hooks:
            return hooks.call_with_hooks(self, inputs, kwargs)
        return self.forward(*inputs, **kwargs)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """What calling the layer computes."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward()")

    def _build_once(self, *inputs: Any, **kwargs: Any) -> None:
        """Runs before the first `forward`, on its arguments. Subclasses override it."""

    def backward(self, *inputs: Any) -> Any:
        """Raise: gradients start from a tensor."""
        raise invalid("backward", "to be called on a tensor, such as the loss", "a Layer")

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs[, kwargs])` before `forward`. A result replaces the inputs."""
        entry = Hook(hook, with_kwargs)
        op = "register_forward_pre_hook"
        return hooks.register(op, self._forward_pre_hooks, entry, prepend=prepend)

    def register_forward_post_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs[, kwargs], output)` after `forward`. A result is the output."""
        entry = Hook(hook, with_kwargs, always_call)
        op = "register_forward_post_hook"
        return hooks.register(op, self._forward_post_hooks, entry, prepend=prepend)

    def train(self, mode: bool = True) -> Self:
        """Set `training` on this layer and all below it."""
        if not isinstance(mode, bool):
            raise invalid("train", "True or False", repr(mode))
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Clear `training` on this layer and all below it."""
        # Not through `self.train`: models override that with no `mode`, or to call `eval`.
        return Layer.train(self, False)

    # Registering members

    def create_parameter(
        self,
        shape: Ints,
        attr: AttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: Device = None,
    ) -> Any:
        """A parameter named after this layer, not yet registered. None if `attr` is False."""
        chosen = resolved("create_parameter", device)
        if attr is False:
            return None
        with devices.using(chosen):
            return new_parameter(self._full_name, shape, attr, dtype, is_bias, default_initializer)

    def create_tensor(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """A 0-d zero named after this layer, not yet registered."""
        tensor = full((), 0, dtypes.numpy_dtype(dtype or "float32", "create_tensor"))
        stem = f"{self._full_name}.{name or '_generated_var'}"
        tensor.name = stem if name else unique_name(stem)
        tensor.persistable = bool(persistable)
        return tensor

    def add_parameter(self, name: str, parameter: P) -> P:
        """Register `parameter` as `name`, and return it."""
        self._check_new_name("add_parameter", name, "_parameters")
        if not isinstance(parameter, Parameter | None):
            raise wrong_type("add_parameter", "a Parameter or None", type(parameter).__name__)
        self._parameters[name] = parameter
        return parameter

    def add_sublayer(self, name: str, sublayer: L) -> L:
        """Register `sublayer` as `name`, and return it."""
        if not isinstance(name, str):
            raise wrong_type("add_sublayer", "a string for the name", type(name).__name__)
        if not isinstance(sublayer, Layer | None):
            raise wrong_type("add_sublayer", "a Layer or None", type(sublayer).__name__)
        self._table("_sub_layers")[name] = sublayer
        return sublayer

    @accepts_aliases(persistent="persistable")
    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Keep a tensor that is not trained. `state_dict` includes it if it is `persistable`."""
        self._check_new_name("register_buffer", name, "_buffers")
        if isinstance(tensor, Parameter) or not isinstance(tensor, Tensor | None):
            raise wrong_type("register_buffer", "a plain Tensor or None", type(tensor).__name__)
        self._buffers[name] = tensor
        if persistable:
            self._non_persistable_buffer_names_set.discard(name)
        else:
            self._non_persistable_buffer_names_set.add(name)

    def _check_new_name(self, op: str, name: str, table: str) -> None:
        if not isinstance(name, str):
            raise wrong_type(op, "a string for the name", type(name).__name__)
        if not name or "." in name:
            raise KeyError(f"{op}: needs a name that is not empty and has no dot, got {name!r}")
        if name not in self._table(table) and hasattr(self, name):
            raise KeyError(f"{op}: needs a name that is not an attribute yet, got {name!r}")

    def _table(self, table: str) -> Members[Any]:
        members: Members[Any] | None = vars(self).get(table)
        if members is None:
            raise ValueError(f"{type(self).__name__}: call super().__init__() first")
        return members

    def _table_holding(self, name: str) -> str | None:
        attributes = vars(self)
        for table in _TABLES:
            if name in attributes.get(table, ()):
                return table
        return None

    def __getattr__(self, name: str) -> Any:
        # Members are plain attributes. This serves wrappers that call `super().__getattr__`.
        if (table := self._table_holding(name)) is not None:
            return self._table(table)[name]
        if name == "_forward_pre_hooks":
            raise AttributeError(f"{type(self).__name__}: call super().__init__() first")
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _TABLES:
            self._replace_table(name, value)
            return
        held = self._table_holding(name)
        table = _table_for(value)
        if held is not None and value is None:
            table = held
        elif held is not None and (table is None or _outranks(held, table)):
            raise wrong_type(
                f"{type(self).__name__}.{name}", f"a {_TABLES[held]} or None", type(value).__name__
            )
        if table is None or isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        if table is None:
            return
        members = self._table(table)
        if table != held:
            if held is not None:
                del self._table(held)[name]
            if table == "_buffers":
                self._non_persistable_buffer_names_set.add(name)
        vars(self).pop(name, None)
        members[name] = value

    def _replace_table(self, table: str, entries: Mapping[str, Any]) -> None:
        entries = dict(entries)
        vars(self).get(table, {}).clear()
        vars(self).setdefault(table, Members(self)).update(entries)

    def __delattr__(self, name: str) -> None:
        if (table := self._table_holding(name)) is None:
            object.__delattr__(self, name)
        else:
            del self._table(table)[name]
            self._non_persistable_buffer_names_set.discard(name)

    def __getstate__(self) -> dict[str, Any]:
        tables = [self._table(table) for table in _TABLES]
        return {
            name: value
            for name, value in vars(self).items()
            if not any(members.is_attribute(name) for members in tables)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name not in _TABLES})
        for table in _TABLES:
            self._replace_table(table, state[table])

    # Listing members

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """The layers directly below this one, each once, with their names."""
        return _distinct(self._sub_layers.items())

    def children(self) -> Iterator[Layer]:
        """The layers directly below this one, each once."""
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Layer] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Layer]]:
        """All layers below this one that are not in `layers_set`, depth first, by dotted name."""
        seen = set() if layers_set is None else layers_set
        if include_self and self not in seen:
            if remove_duplicate:
                seen.add(self)
            yield prefix, self
        for name, layer in self._sub_layers.items():
            if layer is not None:
                yield from layer.named_sublayers(
                    _dotted(prefix, name), True, seen, remove_duplicate
                )

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        """All layers below this one, each once."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def get_sublayer(self, target: str) -> Layer:
        """The layer at a dotted name."""
        layer = self
        for name in target.split(".") if target else ():
            layer = getattr(layer, name)
            if not isinstance(layer, Layer):
                raise AttributeError(f"get_sublayer: {name!r} in {target!r} is not a Layer")
        return layer

    def get_parameter(self, target: str) -> Tensor:
        """The parameter at a dotted name."""
        path, _, name = target.rpartition(".")
        found = getattr(self.get_sublayer(path), name)
        if not isinstance(found, Tensor):
            raise AttributeError(f"get_parameter: {name!r} in {target!r} is not a Parameter")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted name."""
        path, _, name = target.rpartition(".")
        buffers: Members[Tensor] = self.get_sublayer(path)._buffers
        if name not in buffers:
            raise AttributeError(f"get_buffer: {name!r} in {target!r} is not a buffer")
        return buffers[name]

    @accepts_aliases(module="layer")
    def set_sublayer(self, target: str, layer: Layer, strict: bool = False) -> None:
        """Put `layer` at a dotted name. If `strict`, there must be a layer to replace."""
        if not target or not isinstance(layer, Layer):
            raise invalid("set_sublayer", "a name and a Layer", (target, type(layer).__name__))
        path, _, name = target.rpartition(".")
        parent = self.get_sublayer(path)
        if strict or hasattr(parent, name):
            parent.get_sublayer(name)
        setattr(parent, name, layer)

    @accepts_aliases(recurse="include_sublayers")
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, trainable or not, by dotted name."""
        return self._named("_parameters", prefix, include_sublayers, remove_duplicate)

    @accepts_aliases(recurse="include_sublayers")
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """The parameters, trainable or not, each once."""
        return [value for _, value in self.named_parameters(include_sublayers=include_sublayers)]

    @accepts_aliases(recurse="include_sublayers")
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, persistable or not, by dotted name."""
        return self._named("_buffers", prefix, include_sublayers, remove_duplicate)

    @accepts_aliases(recurse="include_sublayers")
    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """The buffers, persistable or not, each once."""
        return [value for _, value in self.named_buffers(include_sublayers=include_sublayers)]

    def _named(
        self, table: str, prefix: str, include_sublayers: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        layers: Iterable[tuple[str, Layer]] = [(prefix, self)]
        if include_sublayers:
            layers = self.named_sublayers(prefix, True, remove_duplicate=remove_duplicate)
        named = (
            (_dotted(path, name), value)
            for path, layer in layers
            for name, value in layer._table(table).items()
            if value is not None
        )
        return _distinct(named) if remove_duplicate else named

    def apply(self, fn: Callable[[Layer], object]) -> Self:
        """Call `fn` on every layer below this one, children first, and then on this one."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    # Gradients

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Set the gradients of trainable parameters to zero, or else to None."""
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set the gradients of all parameters to None, or else to zero."""
        for parameter in self.parameters():
            parameter.clear_gradient(not set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Make every parameter trainable, or freeze them all."""
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    # Describing

    def full_name(self) -> str:
        """The layer's generated name, such as `linear_0`."""
        return self._full_name

    def extra_repr(self) -> str:
        """The settings that `repr` shows between the parentheses."""
        return ""

    def __repr__(self) -> str:
        def block(text: str) -> str:
            return f"\n{textwrap.indent(text, '  ', lambda line: True)}\n"

        settings = self.extra_repr()
        children = "\n".join(f"({name}): {layer!r}" for name, layer in self._sub_layers.items())
        body = (block(settings) if "\n" in settings else settings) + (children and block(children))
        return f"{type(self).__name__}({body})"

    # Paddle's other names for the same methods.
    register_forward_hook = register_forward_post_hook
    create_variable = create_tensor
    get_submodule = get_sublayer
    set_submodule = set_sublayer


def _table_for(value: object) -> str | None:
    if isinstance(value, Tensor):
        return "_parameters" if isinstance(value, Parameter) else "_buffers"
    return "_sub_layers" if isinstance(value, Layer) else None


def _outranks(table: str, other: str) -> bool:
    """A parameter may replace a sublayer, and either a buffer. The reverse is taken for a slip."""
    order = list(_TABLES)
    return order.index(table) < order.index(other)


def _dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _distinct(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = {id(None): None}
    for name, value in named:
        if id(value) not in seen:
            seen[id(value)] = value
            yield name, value
