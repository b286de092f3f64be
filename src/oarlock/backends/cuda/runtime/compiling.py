"""CUDA C to machine code. CuPy's own way to do it would flush denormals to zero."""

from __future__ import annotations

from cupy_backends.cuda.libs import nvrtc

from oarlock.backends.cuda.runtime.prelude import PRELUDE
from oarlock.foundation import settings


def machine_code(source: str, capability: tuple[int, int]) -> bytes:
    settings.debug("cuda", source)
    # Unless a kernel asks with `fmaf`, a multiply and an add round as they do on the CPU.
    options = [f"--gpu-architecture=sm_{capability[0]}{capability[1]}", "--fmad=false"]
    program = nvrtc.createProgram(PRELUDE + source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*options, "--std=c++17"])
        return bytes(nvrtc.getCUBIN(program))
    except nvrtc.NVRTCError:
        raise RuntimeError(f"NVRTC refused a kernel:\n{nvrtc.getProgramLog(program)}") from None
    finally:
        nvrtc.destroyProgram(program)
