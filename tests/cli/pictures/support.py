"""Small pictures that a model can tell apart, and a short run on them."""

from pathlib import Path

import numpy as np
from PIL import Image

import oarlock

FIXTURES = Path(__file__).parents[1] / "fixtures"
COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
# Three steps an epoch, on 24 of the 30 pictures.
QUICK = ["--model=small_resnet", "--size=8", "--batch-size=8", "--epochs=3", "--lr=0.01"]


def swatch(colour, seed, size=(10, 9)):
    noise = np.random.RandomState(seed).randint(-40, 40, (size[1], size[0], 3))
    return Image.fromarray((noise + COLOURS[colour]).astype(np.uint8))


def make_folders(root, count=10, first_seed=0):
    for colour in COLOURS:
        (Path(root) / colour).mkdir(parents=True)
        for number in range(count):
            swatch(colour, first_seed + number).save(Path(root) / colour / f"{number}.png")
    return Path(root)


def weights(run):
    state = oarlock.load(Path(run) / "model.pdparams", return_numpy=True)
    return {key: array.tobytes() for key, array in state.items()}
