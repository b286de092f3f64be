"""The parts of Paddle that Oarlock leaves out. They import, and using them raises."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn


class Omission(NamedTuple):
    feature: str
    alternative: str

    def error(self, name: str) -> NotImplementedError:
        return NotImplementedError(
            f"{name}: Oarlock leaves out {self.feature} on purpose. {self.alternative}."
        )

    def stand_in(self, name: str) -> Any:
        """What takes the place of the function, class or module `name`."""
        namespace = {"__doc__": f"Left out: {self.feature}.", "_path": name, "_omission": self}
        return _StandIn(name.rpartition(".")[2], (), namespace)

    def lookup(self, module: str, names: str) -> Callable[[str], Any]:
        """The `__getattr__` of a module under `paddle` that lacks these names, split by spaces."""

        @functools.cache
        def member(name: str) -> Any:
            if name not in names.split():
                raise AttributeError(f"module 'paddle.{module}' has no attribute {name!r}")
            return self.stand_in(f"paddle.{module}.{name}")

        return member


class _StandIn(type):
    """A class, so that programs can subclass it, annotate with it and ask `isinstance`."""

    _path: str
    _omission: Omission

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise cls._omission.error(cls._path)

    def __getattr__(cls, name: str) -> Any:
        # Tools probe classes for private hooks, and must not find any.
        if name.startswith("_"):
            raise AttributeError(f"{cls._path} has no attribute {name!r}")
        member = cls._omission.stand_in(f"{cls._path}.{name}")
        setattr(cls, name, member)
        return member


STATIC_GRAPHS = Omission(
    "static-graph programs", "Write dynamic-graph code, and convert it with paddle.jit.to_static"
)
SPARSE = Omission("sparse tensors", "Use dense tensors, with gather, scatter and masks")
QUANTIZATION = Omission(
    "quantization", "Train in floating point, and quantize the weights with a deployment tool"
)
CPP_EXTENSIONS = Omission(
    "C++ extensions", "Write the op with paddle.autograd.PyLayer or oarlock.extend"
)
PARAMETER_SERVERS = Omission("parameter servers", "Train with paddle.DataParallel")
RAW_OPS = Omission("Paddle's raw C++ ops", "Call the public function that wraps the op")
