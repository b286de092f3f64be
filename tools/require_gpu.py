"""Exits with the reason if this Python cannot run `make test-gpu`."""

import importlib.util
import sys

# By the name of the module.
FOR_OARLOCK = {
    **{name: name for name in ("llvmlite", "ml_dtypes", "numpy", "rich", "safetensors", "scipy")},
    "PIL": "pillow",
    "cudnn": "nvidia-cudnn-frontend",
    "cupy": "cupy-cuda13x",
}
FOR_THE_TESTS = {"pytest": "pytest", "xdist": "pytest-xdist", "torch": "torch"}


def require(packages: dict[str, str]) -> None:
    if missing := [name for key, name in packages.items() if not importlib.util.find_spec(key)]:
        sys.exit(
            f"make test-gpu: {sys.executable} lacks {', '.join(missing)}. Install that, put it on "
            "PYTHONPATH, or name another interpreter, as in: make test-gpu PYTHON=.venv/bin/python"
        )


def main() -> None:
    require(FOR_OARLOCK)
    from oarlock.backends import devices

    try:
        devices.gpu("make test-gpu")
    except ValueError as error:
        sys.exit(f"{error}\nWithout a GPU, run: make test-gpu-simulated")
    require(FOR_THE_TESTS)


if __name__ == "__main__":
    main()
