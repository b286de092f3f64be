"""CUDA C to machine code. CuPy's own way to do it would flush denormals to zero."""

from __future__ import annotations

import hashlib

from cupy_backends.cuda.libs import nvrtc

from oarlock.backends.cuda.runtime.prelude import PRELUDE
from oarlock.backends.shared import cache
from oarlock.foundation import settings


def machine_code(source: str, capability: tuple[int, int]) -> bytes:
    """Compiled now, or taken from the disk cache."""
    settings.debug("cuda", source)
    architecture = f"--gpu-architecture=sm_{capability[0]}{capability[1]}"
    # Unless a kernel asks with `fmaf`, a multiply and an add round as they do on the CPU.
    options = [architecture, "--fmad=false", "--std=c++17"]
    facts = ("cubin", nvrtc.getVersion(), options, PRELUDE + source)
    key = hashlib.sha256(repr(facts).encode()).hexdigest()[:40]
    if (code := cache.read(key)) is None:
        code = _compiled(PRELUDE + source, options)
        cache.write(key, code)
    return code


def _compiled(source: str, options: list[str]) -> bytes:
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, options)
        return bytes(nvrtc.getCUBIN(program))
    except nvrtc.NVRTCError:
        raise RuntimeError(f"NVRTC refused a kernel:\n{nvrtc.getProgramLog(program)}") from None
    finally:
        nvrtc.destroyProgram(program)
