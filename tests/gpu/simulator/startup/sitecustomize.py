"""With this folder on PYTHONPATH, any Python process has the simulated GPU."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[4]))
from tests.gpu import simulator

del sys.path[0]
simulator.enable()
