"""Settings that hold for every parameter that is made while they are in force."""

from __future__ import annotations

from contextvars import ContextVar

from oarlock.foundation.errors import wrong_type
from oarlock.nn.initializer.basic import Initializer

# By whether they are for biases.
_global_initializers: dict[bool, Initializer | None] = {False: None, True: None}
_lazy_guards = ContextVar("lazy_guards", default=0)


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Replace every layer's default initializers; None restores them. A `ParamAttr`'s still wins.

    A norm's scale counts as a weight.
    """
    for given in (weight_init, bias_init):
        if not isinstance(given, Initializer | None):
            raise wrong_type("set_global_initializer", "an Initializer or None", repr(given))
    _global_initializers.update({False: weight_init, True: bias_init})


def global_initializer(is_bias: bool) -> Initializer | None:
    return _global_initializers[bool(is_bias)]


class LazyGuard:
    """Parameters made in this context take no memory, until `initialize()` or a loaded state."""

    def __enter__(self) -> None:
        _lazy_guards.set(_lazy_guards.get() + 1)

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        _lazy_guards.set(_lazy_guards.get() - 1)


def is_lazy() -> bool:
    return _lazy_guards.get() > 0
