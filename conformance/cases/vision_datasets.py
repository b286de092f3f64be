"""`vision.datasets` on tiny files. Paddle needs SciPy for the flowers, and OpenCV for "cv2"."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from conformance import image_files as files
from conformance.language import check, each
from conformance.subject import paddle

vision = paddle.vision


def shown(item):
    return (item.mode, np.asarray(item)) if isinstance(item, Image.Image) else item


def read(dataset, write, transformed=False, setting="pil", **options):
    """The length, the first and the last sample, and the classes of a folder."""
    transform = vision.transforms.ToTensor() if transformed else None
    vision.set_image_backend(setting)
    try:
        with tempfile.TemporaryDirectory() as folder:
            made = getattr(vision, dataset)(*write(Path(folder)), transform=transform, **options)
            samples = [[shown(item) for item in made[index]] for index in (0, -1)]
    finally:
        vision.set_image_backend("pil")
    return len(made), samples, getattr(made, "class_to_idx", None), getattr(made, "targets", None)


def loaded(format, channels, backend):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(files.encoded(format, 6, 8, *channels))
        return shown(vision.image_load(file.name, backend))


plain = check.using(static=False)
SETTINGS = each("pil", "cv2")
for dataset, write in {
    "MNIST": files.mnist,
    "Cifar10": files.cifar,
    "Cifar100": files.cifar100,
    "Flowers": files.flowers,
    "VOC2012": files.voc,
}.items():
    plain(read, dataset, write, mode=each("train", "TEST", "valid"))
    plain(read, dataset, write, each(False, True), backend=each("cv2", "tensor"))
    plain(f"vision.datasets.{dataset}", download=False)
plain(read, "FashionMNIST", files.mnist, True, SETTINGS)
FOLDERS = each("DatasetFolder", "ImageFolder")
plain(read, FOLDERS, files.tree, each(False, True), SETTINGS)
plain(read, FOLDERS, files.tree, extensions=each([".TXT"], [".gif"], ".png"))
plain(loaded, "PNG", each((), (3,), (4,)), each(None, "cv2", "numpy"))
plain("vision.set_image_backend", "numpy")
