"""Exits with the reason if this Python cannot run `make test-gpu`."""

import importlib.util
import sys
from pathlib import Path

PACKAGES = {
    "cudnn": "nvidia-cudnn-frontend",
    "cupy": "cupy-cuda13x",
    "llvmlite": "llvmlite",
    "ml_dtypes": "ml_dtypes",
    "numpy": "numpy",
    "PIL": "pillow",
    "pytest": "pytest",
    "rich": "rich",
    "safetensors": "safetensors",
    "scipy": "scipy",
    "torch": "torch",
    "xdist": "pytest-xdist",
}


def main() -> None:
    if missing := [name for key, name in PACKAGES.items() if not importlib.util.find_spec(key)]:
        sys.exit(
            f"make test-gpu: {sys.executable} lacks {', '.join(missing)}. Install that, put it on "
            "PYTHONPATH, or name another interpreter, as in: make test-gpu PYTHON=.venv/bin/python"
        )
    sys.path.insert(0, str(Path(__file__).parents[1] / "src"))
    from oarlock.backends import devices

    try:
        devices.gpu("make test-gpu")
    except ValueError as error:
        sys.exit(f"{error}\nWithout a GPU, run: make test-gpu-simulated")


if __name__ == "__main__":
    main()
