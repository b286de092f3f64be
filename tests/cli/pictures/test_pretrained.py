"""Importing weights. `conformance/pretrained.py` compares whole ResNets with PyTorch's."""

import io
import json
import os
import pickle
import random
import zipfile
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

import oarlock
from oarlock import nn
from oarlock.cli import main
from oarlock.cli.errors import CommandError
from oarlock.cli.pictures import pretrained
from oarlock.serialization import pytorch_format
from oarlock.serialization.source import Unreadable
from tests.cli.pictures.support import FIXTURES, QUICK, make_folders

PYTORCH_FILES = [FIXTURES / "pytorch/zip.pth", FIXTURES / "pytorch/before-1.6.pth"]
# What those files hold.
IN_PYTORCH = {
    "conv1.weight": np.arange(24, dtype="float32").reshape(2, 3, 2, 2),
    "bn1.weight": np.float32([1, 2]),
    "bn1.bias": np.float32([3, 4]),
    "bn1.running_mean": np.float32([5, 6]),
    "bn1.running_var": np.float32([7, 8]),
    "bn1.num_batches_tracked": np.array(9),
    "fc.weight": np.float32([[1, 2], [3, 4]]),
    "fc.bias": np.float32([5, 6]),
}


class Tiny(nn.Layer):
    def __init__(self, classes=2):
        super().__init__()
        self.conv1 = nn.Conv2D(3, 2, 2, bias_attr=False)
        self.bn1 = nn.BatchNorm2D(2)
        self.fc = nn.Linear(2, classes)


def imported(source, classes=2):
    model = Tiny(classes)
    pretrained.fetch(str(source), "tiny").load_into(model, "tiny", with_head=classes == 2)
    return {key: value.tolist() for key, value in model.state_dict().items()}


def test_every_kind_of_file_gives_the_same_weights():
    save_file(IN_PYTORCH, "model.safetensors")
    state = imported("model.safetensors")
    assert state["conv1.weight"] == IN_PYTORCH["conv1.weight"].tolist()
    assert (state["bn1._mean"], state["bn1._variance"]) == ([5, 6], [7, 8])
    assert state["fc.weight"] == [[1, 3], [2, 4]]
    oarlock.save({key: oarlock.to_tensor(x) for key, x in state.items()}, "a.pdparams")
    for source in [*PYTORCH_FILES, "a.pdparams", "."]:
        assert imported(source) == state
    assert imported("a.pdparams", classes=5)["bn1.bias"] == [3, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layer1.weight": np.float32([1])}, "extra: layer1.weight"),
        ({"bn1.bias": None}, "missing: bn1.bias"),
        ({"bn1.bias": np.float32([1])}, "of another shape: bn1.bias"),
        ({"bn1.bias": np.float32([1, np.nan])}, "not finite in bn1.bias"),
    ],
)
def test_weights_that_do_not_fit_are_listed(change, message):
    save_file({k: x for k, x in {**IN_PYTORCH, **change}.items() if x is not None}, "weights")
    with pytest.raises(CommandError, match=message):
        imported("weights")


def test_the_hub_gives_weights_and_their_scaling(monkeypatch, write):
    def download(repository, name):
        if repository != "someone/tiny":
            raise huggingface_hub.errors.LocalEntryNotFoundError("no connection")
        if name not in files:
            raise huggingface_hub.errors.EntryNotFoundError(name)
        return files[name]

    config = {"architecture": "tiny", "pretrained_cfg": {"mean": [0, 0, 0], "std": [1, 1, 2]}}
    files = {"pytorch_model.bin": PYTORCH_FILES[0], "config.json": write("c", json.dumps(config))}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert imported("someone/tiny") == imported(PYTORCH_FILES[0])
    assert pretrained.fetch("someone/tiny", "tiny").std == (1, 1, 2)
    with pytest.raises(CommandError, match="holds a tiny, and --model is resnet18"):
        pretrained.fetch("someone/tiny", "resnet18")
    with pytest.raises(CommandError, match="cannot fetch someone/else from the hub: no connection"):
        pretrained.fetch("someone/else", "tiny")


def test_a_run_starts_from_the_weights(without_extras):
    command = ["train", str(make_folders("data")), *QUICK, "--epochs=1", "--workers=0"]
    assert main([*command, "--out=first"]) == 0
    assert main([*command, "--out=second", "--pretrained=first", "--lr=1e-9", "--seed=1"]) == 0
    first, second = (oarlock.load(f"{run}/model.pdparams") for run in ("first", "second"))
    assert oarlock.allclose(first["stem.filter_x"], second["stem.filter_x"], atol=1e-6)
    assert not oarlock.allclose(first["head.weight"], second["head.weight"], atol=0.01)


def test_a_pth_file_runs_no_code():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("made",)

    with zipfile.ZipFile("a.pth", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"weight": Payload()}, 2))
    with pytest.raises(CommandError, match=r"a\.pth: it names .*mkdir.*never runs code"):
        imported("a.pth")
    assert not Path("made").exists()


@pytest.mark.parametrize("path", PYTORCH_FILES, ids=lambda path: path.name)
def test_a_damaged_pth_file_is_read_or_refused(path):
    whole, rng, refusals = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        data = bytearray(whole[: rng.choice([len(whole), rng.randrange(1, len(whole))])])
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            for array in pytorch_format.read(io.BytesIO(data)).values():
                array.copy()
        except Unreadable:
            refusals += 1
    assert refusals > 75
