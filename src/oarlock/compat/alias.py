"""The import machinery behind `as_paddle`."""

from __future__ import annotations

import builtins
import functools
import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, ModuleType
from typing import Any

from oarlock.compat import left_out
from oarlock.compat.paths import DEEP_PATHS, LEFT_OUT, PUBLIC_MODULES, SERVED


def as_paddle() -> None:
    """Make `import paddle`, and its submodules, give Oarlock for the rest of this process.

    An installed Paddle is shadowed. One that is already imported is an error.
    """
    oarlock = sys.modules["oarlock"]
    imported = sys.modules.get("paddle")
    if imported is not None and imported is not oarlock:
        raise RuntimeError(
            f"as_paddle: needs to be called before paddle is imported, got {imported!r}. "
            "Call it first, or start the program with `oarlock run`."
        )
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    # Paddle is an attribute of itself, and PaddleDetection calls `paddle.paddle.zeros`.
    sys.modules["paddle"] = vars(oarlock)["paddle"] = oarlock
    for module in SERVED:
        importlib.import_module(module)
    _register_paths()


def load(module: str) -> ModuleType:
    """Import one of our modules late, and give it Paddle's paths if `as_paddle` is in force."""
    loaded = importlib.import_module(module)
    if _FINDER in sys.meta_path:
        _register_paths()
    return loaded


class _Finder:
    """Answers for every `paddle.*` name.

    Passing one on would let Python find our files under it, and run them a second time.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "paddle":
            return None
        if (ours := _spec_behind(name)) is not None:
            loader: Any = _Loader(ours)  # Its base class would be slow to import.
            spec = ModuleSpec(name, loader, origin=ours.origin)
            spec.submodule_search_locations = ours.submodule_search_locations
            return spec
        if (spec_left_out := left_out.spec_of(name)) is not None:
            return spec_left_out
        # A program that only probes expects None, where an import deserves an explanation.
        is_probe = sys._getframe(2).f_code is _PROBE
        if is_probe and PathFinder.find_spec(name, path) is None:
            return None
        raise ModuleNotFoundError(
            f"No module named {name!r}: Oarlock, which stands in for paddle here, does not have it",
            name=name,
        )


_FINDER = _Finder()
_PROBE = importlib.util.find_spec.__code__


def _spec_behind(name: str) -> ModuleSpec | None:
    package, _, child = name.rpartition(".")
    # `python -m paddle.x` runs a package's __main__. The root's is Oarlock's own command.
    if child == "__main__" and package in PUBLIC_MODULES and package != "paddle":
        return importlib.util.find_spec(f"{PUBLIC_MODULES[package]}.__main__")
    return importlib.util.find_spec(PUBLIC_MODULES[name]) if name in PUBLIC_MODULES else None


class _Loader:
    """Swaps the real module in for the blank one that Python makes and stamps with `paddle.x`."""

    def __init__(self, ours: ModuleSpec) -> None:
        self._ours = ours

    def create_module(self, spec: ModuleSpec) -> None:
        # Imported now, since other threads can see the blank module during `exec_module`.
        importlib.import_module(self._ours.name)

    def exec_module(self, module: ModuleType) -> None:
        real = sys.modules[self._ours.name]
        vars(module)["__getattr__"] = functools.partial(getattr, real)
        sys.modules[module.__name__] = real
        _register_paths()

    def get_code(self, name: str) -> CodeType | None:
        """The code that `python -m` runs."""
        loader: Any = self._ours.loader
        code: CodeType | None = loader.get_code(self._ours.name)
        return code


class _DeepPath(ModuleType):
    """One of Paddle's source files, such as `paddle.nn.layer.norm`, as a window on our modules.

    It cannot be one of them itself: children such as `.norm` would collide with our own files.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name, f"The names of `{DEEP_PATHS[name][0]}`, at one of Paddle's paths.")
        self.__spec__ = ModuleSpec(name, None, is_package=True)
        self.__path__ = []
        # Programs look layers up in `__dict__` too, which `__getattr__` does not serve.
        vars(self).update(_members_of(DEEP_PATHS[name][0]))

    def __getattr__(self, name: str) -> Any:
        members = self._members()
        if name == "__all__":
            # Paddle's file offers few names to `import *`, so it never replaces `max` or `float`.
            offered = importlib.import_module(DEEP_PATHS[self.__name__][0]).__all__
            return [each for each in offered if each in members and not hasattr(builtins, each)]
        if name not in members:
            raise AttributeError(f"Oarlock does not have {self.__name__}.{name}")
        return members[name]

    def public_member(self, name: str) -> Any:
        """What a file of ours that has this path offers, besides its own names."""
        if name.startswith("_"):
            raise AttributeError(f"Oarlock does not have {self.__name__}.{name}")
        return getattr(self, name)

    def __dir__(self) -> list[str]:
        return list({*vars(self), *self._members()})

    def _members(self) -> dict[str, Any]:
        modules = reversed(DEEP_PATHS[self.__name__])
        return {name: member for each in modules for name, member in _members_of(each).items()}


def _members_of(module: str) -> dict[str, Any]:
    return {
        name: member
        for name, member in vars(importlib.import_module(module)).items()
        if not name.startswith("__") and not isinstance(member, ModuleType)
    }


def _register_paths() -> None:
    """Add the paths under each loaded module, as attributes too: programs use them unimported."""
    for path, (module, *_) in sorted(DEEP_PATHS.items()):
        if module in sys.modules and path not in sys.modules:
            _register(window := _DeepPath(path))
            if (file := sys.modules.get(_our_name(path))) is not None:
                vars(file).setdefault("__getattr__", window.public_member)
    for path in LEFT_OUT:
        if path not in sys.modules and _parents(path):
            _register(left_out.LeftOutModule(path))


def _register(module: ModuleType) -> None:
    sys.modules[module.__name__] = module
    child = module.__name__.rpartition(".")[2]
    for parent in _parents(module.__name__):
        # As in Paddle, a function such as `paddle.tensor.einsum` hides the file of its name.
        if isinstance(parent, _DeepPath) or child not in vars(parent):
            setattr(parent, child, module)


def _parents(path: str) -> list[ModuleType]:
    # Where one of our files has the parent's path, attribute access leads to that file.
    parent = path.rpartition(".")[0]
    return [sys.modules[name] for name in (parent, _our_name(parent)) if name in sys.modules]


def _our_name(path: str) -> str:
    return PUBLIC_MODULES.get(path, "oarlock" + path.removeprefix("paddle"))
