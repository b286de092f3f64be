"""From LLVM IR to callable addresses. llvmlite is imported with the first kernel."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

from oarlock.backends.cpu.runtime.forking import fork_safe_lock
from oarlock.backends.cpu.runtime.target import Target, host_target
from oarlock.backends.shared import cache
from oarlock.foundation import settings

# Part of the cache key: change it with the passes in `_optimized`.
_PIPELINE = "O2, no unrolling or vectorising"

# LLVM's context is not thread-safe.
_lock = fork_safe_lock()
_loaded: set[str] = set()


def load(source: str, target: Target, names: Sequence[str]) -> list[int]:
    """The addresses of the functions `names`, compiled now or taken from the disk cache."""
    import llvmlite.binding as llvm

    facts = (source, target.triple, target.cpu, target.features, llvm.llvm_version_info, _PIPELINE)
    key = hashlib.sha256(repr(facts).encode()).hexdigest()[:40]
    # All variants of a kernel live in one symbol table.
    for name in names:
        source = source.replace(f"@{name}(", f"@{name}_{key}(")
    with _lock:
        if key not in _loaded:
            settings.debug("llvm", source)
            if settings.is_debugging("assembly"):
                settings.debug("assembly", assembly(source, target))
            code = cache.read(key)
            if code is None:
                code = _machine(target).emit_object(_optimized(source, target))
                cache.write(key, code)
            _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine().finalize_object()
            _loaded.add(key)
        addresses = [_engine().get_function_address(f"{name}_{key}") for name in names]
    if not all(addresses):
        raise RuntimeError(f"LLVM could not load the kernel {names[0]}")
    return addresses


def assembly(source: str, target: Target) -> str:
    """The machine code as text. The target need not be the host."""
    with _lock:
        text: str = _machine(target).emit_assembly(_optimized(source, target))
    return text


def _optimized(source: str, target: Target) -> Any:
    import llvmlite.binding as llvm

    machine = _machine(target)
    module = llvm.parse_assembly(source)
    module.triple = target.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    # Kernels spell out their own vectors and unrolling.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    options.loop_interleaving = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return module


def _new_machine(target: Target) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, reloc="pic", codemodel="small"
    )


_machine = functools.cache(_new_machine)


@functools.cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    # This memory manager keeps a kernel's code and constants together. LLVM's own maps them one by
    # one, and ends the process if they land 2 GiB apart.
    module, machine = llvm.parse_assembly(""), _new_machine(host_target())
    engine = llvm.create_mcjit_compiler(module, machine, use_lmm=True)
    # Pool threads run this code until the process ends, so it must outlive the interpreter.
    engine.close = lambda: None
    return engine
