"""Damaged and foreign files, and what Oarlock's data sets do beyond Paddle's."""

import gzip
import hashlib
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from conformance import image_files as files
from oarlock import vision
from oarlock.vision.datasets import published

PUBLISHED = pytest.mark.parametrize(
    ("dataset", "write"),
    [
        (vision.MNIST, files.mnist),
        (vision.Cifar10, files.cifar),
        (vision.Flowers, files.flowers),
        (vision.VOC2012, files.voc),
    ],
)


@PUBLISHED
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 4], lambda data: b"", lambda data: b"<html>Not Found" * 99],
)
def test_a_damaged_file_is_named(tmp_path, dataset, write, damage):
    paths = write(tmp_path)
    for path in map(Path, paths):
        whole = path.read_bytes()
        path.write_bytes(damage(whole))
        with pytest.raises(ValueError, match=rf"{dataset.__name__}: needs .*{path.name}"):
            dataset(*paths)
        path.write_bytes(whole)


@PUBLISHED
def test_reading_writes_nothing_and_the_data_set_can_go_to_a_worker(tmp_path, dataset, write):
    paths = write(tmp_path)
    original = dataset(*paths, backend="cv2")
    assert sorted(map(str, tmp_path.iterdir())) == sorted(paths)
    copy = pickle.loads(pickle.dumps(original))
    np.testing.assert_array_equal(copy[0][0], original[0][0])


def test_a_wrong_checksum_is_noticed(tmp_path):
    path = Path(*files.cifar(tmp_path))
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    with pytest.raises(ValueError, match="CRC check failed"):
        vision.Cifar10(path)


def test_cifar_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = files.write_tar(tmp_path / "a.tar.gz", {"data_batch_1": pickle.dumps({"data": Trap()})})
    with pytest.raises(ValueError, match="never runs code"):
        vision.Cifar10(path)
    assert not (tmp_path / "ran").exists()


def test_cifar_reads_the_pickles_of_python_2(tmp_path):
    row = files.pixels(3072)
    batch = (
        b"\x80\x02}(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b"
        b"\x87R(K\x01K\x01M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNN"
        b"J\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T\x00\x0c\x00\x00%btbU\x06labels]K\x07au."
    ) % row.tobytes()
    image, label = vision.Cifar10(files.write_tar(tmp_path / "a.tgz", {"data_batch_1": batch}))[0]
    assert label == 7
    np.testing.assert_array_equal(np.asarray(image).transpose(2, 0, 1).ravel(), row)


@pytest.mark.parametrize("batch", [[], {"data": files.pixels(2, 3072), "labels": [1]}])
def test_cifar_refuses_other_contents(tmp_path, batch):
    path = files.write_tar(tmp_path / "a.tgz", {"data_batch_1": pickle.dumps(batch)})
    with pytest.raises(ValueError, match="rows of 3072 bytes and their labels"):
        vision.Cifar10(path)


def test_mnist_takes_any_count_and_unzipped_files_but_not_mixed_ones(tmp_path):
    images, labels = map(Path, files.mnist(tmp_path, count=7))
    images.write_bytes(gzip.decompress(images.read_bytes()))
    assert len(vision.MNIST(images, labels)) == 7
    with pytest.raises(ValueError, match="IDX file of images"):
        vision.MNIST(labels, images)
    with pytest.raises(ValueError, match="labels for 7 images, got 6"):
        vision.MNIST(images, files.write_idx(labels, files.pixels(6)))


def test_a_cached_download_is_used(tmp_path, monkeypatch):
    (tmp_path / "cifar").mkdir()
    path = Path(*files.cifar(tmp_path / "cifar"))
    monkeypatch.setattr(published, "DATA_HOME", str(tmp_path))
    monkeypatch.setattr(published.downloading, "_fetch", lambda *_: pytest.fail("it fetched"))
    monkeypatch.setattr(vision.Cifar10, "data_url", f"http://localhost/{path.name}")
    monkeypatch.setattr(vision.Cifar10, "data_md5", hashlib.md5(path.read_bytes()).hexdigest())
    assert len(vision.Cifar10()) == 4


def test_folders_heed_is_valid_file_and_name_a_damaged_image(tmp_path):
    files.tree(tmp_path)
    chosen = vision.DatasetFolder(tmp_path, is_valid_file=lambda path: "notes" in path)
    assert chosen.samples == [(str(tmp_path / "cat/notes.txt"), 0)]
    (tmp_path / "cat/notes.txt").write_text("a cat")
    with pytest.raises(OSError, match=r"whole image file, got .*notes\.txt"):
        chosen[0]


def test_image_load_turns_a_photo_upright_and_keeps_the_high_byte(tmp_path):
    orientation = Image.Exif()
    orientation[0x0112] = 6
    Image.fromarray(files.pixels(2, 5, 3)).save(tmp_path / "a.png", exif=orientation)
    upright = np.rot90(files.pixels(2, 5, 3), -1).transpose(2, 0, 1)
    np.testing.assert_array_equal(vision.image_load(tmp_path / "a.png", "tensor"), upright)
    Image.fromarray(np.array([[0x1234]], "uint16")).save(tmp_path / "b.png")
    assert vision.image_load(tmp_path / "b.png", "cv2").tolist() == [[[0x12] * 3]]
