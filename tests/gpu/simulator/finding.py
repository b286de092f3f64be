"""Puts the stand-ins for cuBLAS and cuDNN in place when the back end looks for the libraries."""

import functools
import types

from cuda import pathfinder


def install():
    load = pathfinder.load_nvidia_dynamic_lib

    @functools.cache
    def load_simulated(name):
        if name == "cudart":
            return None
        if name not in ("cublas", "cublasLt"):
            return load(name)
        from tests.gpu.simulator import cublas_products, cudnn_graphs

        if name == "cublas":
            return types.SimpleNamespace(abs_path=cublas_products.path())
        # Only cuDNN needs this one.
        try:
            found = load(name)
        except pathfinder.DynamicLibNotFoundError:
            found = None
        cudnn_graphs.install(found is not None)
        return found

    pathfinder.load_nvidia_dynamic_lib = load_simulated
