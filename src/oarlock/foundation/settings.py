"""Settings that come from the environment, and the flags that GPU kernels read."""

import os
import sys
import warnings
from pathlib import Path

_DEBUG_TOPICS = frozenset({"ops", "code", "graph", "guards", "llvm", "assembly", "cuda"})

# `set_flags` changes these. The workspace limit is in MiB.
GPU_FLAGS: dict[str, int] = {
    "FLAGS_conv_workspace_size_limit": 512,
    "FLAGS_cublas_allow_tf32": False,
    "FLAGS_cudnn_allow_tf32": True,
    "FLAGS_cudnn_deterministic": False,
    "FLAGS_cudnn_exhaustive_search": False,
}


def _read_debug_topics() -> frozenset[str]:
    topics = {word.strip() for word in os.environ.get("OARLOCK_DEBUG", "").split(",")} - {""}
    if unknown := topics - _DEBUG_TOPICS:
        warnings.warn(
            f"OARLOCK_DEBUG: needs some of {sorted(_DEBUG_TOPICS)}, got {sorted(unknown)}",
            stacklevel=1,
        )
    return frozenset(topics)


_debug_topics = set(_read_debug_topics())
_echoed_topics: set[str] = set()


def set_debugging(topic: str, is_on: bool, *, echoes: bool = False) -> None:
    """Add or remove a topic of `OARLOCK_DEBUG`. If it `echoes`, standard output gets a copy."""
    (_debug_topics.add if is_on else _debug_topics.discard)(topic)
    (_echoed_topics.add if is_on and echoes else _echoed_topics.discard)(topic)


def is_debugging(topic: str) -> bool:
    """Whether `OARLOCK_DEBUG` lists `topic`, for text that is costly to make."""
    return topic in _debug_topics


def debug(topic: str, text: object) -> None:
    """Print `text` to standard error if `OARLOCK_DEBUG` lists `topic`."""
    if topic in _debug_topics:
        print(text, file=sys.stderr)
    if topic in _echoed_topics:
        print(text)


def cache_directory() -> Path:
    """Where compiled kernels are kept between runs."""
    if chosen := os.environ.get("OARLOCK_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "oarlock"


def allows_winograd() -> bool:
    """Whether large 3x3 convolutions may trade a little accuracy for speed."""
    return os.environ.get("OARLOCK_WINOGRAD") != "0"


def allows_cuda_graphs() -> bool:
    """Whether compiled code on a GPU may be recorded and replayed."""
    return os.environ.get("OARLOCK_CUDA_GRAPHS") != "0"


def emulates_amp() -> bool:
    """Whether mixed precision takes effect on a CPU, which gains no speed from it."""
    return os.environ.get("OARLOCK_EMULATE_AMP") == "1"
