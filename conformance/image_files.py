"""Writes tiny data sets in the formats of the published ones."""

import gzip
import io
import pickle
import struct
import tarfile

import numpy as np
from PIL import Image


def pixels(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, "uint8")


def encoded(format, *shape, seed=0):
    file = io.BytesIO()
    Image.fromarray(pixels(*shape, seed=seed)).save(file, format)
    return file.getvalue()


def write_idx(path, array):
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.tobytes(), 1))
    return str(path)


def write_tar(path, members):
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return str(path)


def mnist(folder, count=100):
    images = write_idx(folder / "images.gz", pixels(count, 28, 28))
    return images, write_idx(folder / "labels.gz", pixels(count) % 10)


def cifar(folder, names=("data_batch_2", "test_batch", "data_batch_1"), key=b"labels"):
    batches = {
        f"cifar/{name}": pickle.dumps({b"data": pixels(2, 3072, seed=i), key: [i, i + 5]}, 2)
        for i, name in enumerate(names)
    }
    return [write_tar(folder / "cifar.tar.gz", batches)]


def cifar100(folder):
    return cifar(folder, ("train", "test"), b"fine_labels")


def flowers(folder):
    from scipy.io import savemat

    photos = {f"jpg/image_{i:05}.jpg": encoded("JPEG", 6, 8, 3, seed=i) for i in range(1, 5)}
    savemat(folder / "labels.mat", {"labels": np.array([7, 102, 1, 3], "uint8")})
    savemat(folder / "sets.mat", {"tstid": [4, 1], "trnid": [2], "valid": [3]})
    return write_tar(folder / "flowers.tgz", photos), f"{folder}/labels.mat", f"{folder}/sets.mat"


def voc(folder):
    lists = {"trainval": b"a\nb\n", "train": b"a\n", "val": b"b\n"}
    files = {f"ImageSets/Segmentation/{split}.txt": names for split, names in lists.items()}
    for seed, name in enumerate("ab"):
        files[f"JPEGImages/{name}.jpg"] = encoded("JPEG", 6, 8, 3, seed=seed)
        files[f"SegmentationClass/{name}.png"] = encoded("PNG", 6, 8, seed=seed)
    members = {f"VOCdevkit/VOC2012/{name}": data for name, data in files.items()}
    return [write_tar(folder / "voc.tar", members)]


def tree(folder):
    for seed, name in enumerate(["dog/b.png", "dog/a.PNG", "cat/deep/c.png", "cat/notes.txt"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded("PNG", 4, 5, *[3] * (seed > 0), seed=seed))
    return [str(folder)]
