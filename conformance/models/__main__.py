"""Runs models of PaddleClas, PaddleSeg and PaddleDetection under both frameworks, and compares."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.models.catalogue import MODELS
from oarlock.foundation.settings import cache_directory

ROOT = Path(__file__).parents[2]


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance.models", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the models whose name holds one of these")
    parser.add_argument("--paddle", metavar="PYTHON", required=True, help="Paddle's interpreter")
    parser.add_argument("--projects", metavar="DIR", required=True, help="where they are installed")
    parser.add_argument("--cache", metavar="DIR", type=Path, default=cache_directory() / "models")
    options = parser.parse_args()
    models = [m for m in MODELS if any(word in m.name for word in options.words or [""])]
    if not models:
        parser.error(f"no model's name holds one of {options.words}")
    options.cache.mkdir(parents=True, exist_ok=True)

    # The projects make folders under the home directory when they are imported.
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "OARLOCK_CACHE_DIR": str(cache_directory())}

        def work(python, path, side):
            worker = ["-m", "conformance.models.worker", side, options.cache]
            path = os.pathsep.join(map(str, [*path, ROOT, options.projects]))
            environment = os.environ | variables | {"PYTHONPATH": path}
            command = [*python, *worker, *(model.name for model in models)]
            return subprocess.run(command, env=environment).returncode

        if work([options.paddle, "-W", "ignore"], [], "record"):
            return "Paddle's side could not be recorded"
        return work([sys.executable, "-m", "oarlock", "run"], [ROOT / "src"], "compare")


if __name__ == "__main__":
    sys.exit(main())
