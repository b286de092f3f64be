"""Pretrained ResNet weights, from the Hugging Face hub or a file, in PyTorch's or Paddle's form."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.cli import extras
from oarlock.cli.errors import CommandError
from oarlock.cli.pictures.framing import IMAGENET_MEAN, IMAGENET_STD
from oarlock.cli.terminal import some
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.nn.layer import Layer
from oarlock.serialization import checkpoint, pytorch_format
from oarlock.serialization.source import Source, Unreadable

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin", "model.pdparams")
_WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".ckpt", ".tar", ".pdparams")
_CONFIG = "config.json"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HEADS = ("fc.", "head.")
# What training scripts put before the keys: an entry of their checkpoint, and wrappers' names.
_WRAPPERS = re.compile(r"((state_dict|model|model_state_dict|module|_orig_mod)\.)*")


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """Weights under Paddle's keys, and the scaling of the pictures that they were trained on."""

    source: str
    arrays: dict[str, Array]
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def load_into(self, model: Layer, name: str, *, with_head: bool = False) -> None:
        """Set all of `model`'s state, or all but its classifier's. Nothing may be left over."""
        ours, theirs = (
            {key: value for key, value in part.items() if with_head or not key.startswith(_HEADS)}
            for part in (model.state_dict(), self.arrays)
        )
        faults = {
            "missing": [key for key in ours if key not in theirs],
            "extra": [key for key in theirs if key not in ours],
            "of another shape": [
                key for key in ours if key in theirs and [*theirs[key].shape] != ours[key].shape
            ],
        }
        if found := [f"{fault}: {some(keys, 3)}" for fault, keys in faults.items() if keys]:
            raise CommandError(f"{self.source} does not fit --model {name} ({'; '.join(found)})")
        state = {key: np.array(array, np.float32, order="C") for key, array in theirs.items()}
        if broken := [key for key, array in state.items() if not np.isfinite(array).all()]:
            raise CommandError(f"{self.source} has values that are not finite in {some(broken)}")
        model.set_state_dict({**model.state_dict(), **state})


def fetch(source: str, model: str) -> Pretrained:
    """The weights in a file, in a folder, or in a repository on the hub, for that model."""
    weights, config_file = _locate(source)
    try:
        config = json.loads(config_file.read_bytes()) if config_file else {}
        architecture = config.get("architecture", model)
        scaling = config.get("pretrained_cfg", config)
        mean = tuple(map(float, scaling.get("mean", IMAGENET_MEAN)))
        std = tuple(map(float, scaling.get("std", IMAGENET_STD)))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise CommandError(f"cannot read {config_file}: {error}") from None
    # Some variants have a ResNet's very keys and shapes, and compute something else.
    if architecture != model:
        raise CommandError(f"{source} holds a {architecture}, and --model is {model}")
    try:
        return Pretrained(source, _under_paddles_keys(_read(weights)), mean, std)
    except (Unreadable, OSError) as error:
        raise CommandError(f"cannot read weights from {weights}: {error}") from None


def _locate(source: str) -> tuple[Path, Path | None]:
    path = Path(source).expanduser()
    if path.is_file():
        return path, None
    if path.is_dir():
        config = path / _CONFIG
        for name in _WEIGHT_FILES:
            if (path / name).is_file():
                return path / name, config if config.is_file() else None
        raise CommandError(f"--pretrained: {source} holds none of {some(_WEIGHT_FILES)}")
    if source.lower().endswith(_WEIGHT_SUFFIXES) or not _REPOSITORY.fullmatch(source):
        needs = "a file, a folder or a hub name such as timm/resnet18.a1_in1k"
        raise CommandError(f"--pretrained needs {needs}, and there is no {source}")
    for name in _WEIGHT_FILES:
        if weights := _download(source, name):
            return weights, _download(source, _CONFIG)
    raise CommandError(f"--pretrained: {source} on the hub holds none of {some(_WEIGHT_FILES)}")


def _download(repository: str, name: str) -> Path | None:
    """None if the repository has no such file."""
    if not extras.has("hub"):
        raise CommandError(f"fetching {repository} needs {extras.advice('hub')}")
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # Its errors, and its HTTP library's, have no common base.
        is_unreachable = isinstance(error, errors.LocalEntryNotFoundError)
        if isinstance(error, errors.EntryNotFoundError) and not is_unreachable:
            return None
        reason = " ".join(str(error).split())
        raise CommandError(f"cannot fetch {repository} from the hub: {reason}") from None


def _read(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        is_pytorch = pytorch_format.is_next(Source(file))
        file.seek(0)
        return pytorch_format.read(file) if is_pytorch else _arrays(checkpoint.read(Source(file)))


def _arrays(loaded: Any) -> dict[str, Array]:
    if isinstance(loaded, Mapping):
        loaded = loaded.get("state_dict", loaded.get("model", loaded))
    if not isinstance(loaded, Mapping):
        raise Unreadable("it holds no state dict")
    return {
        str(key): value.astype("float32").numpy()
        for key, value in loaded.items()
        if isinstance(value, Tensor)
    }


def _under_paddles_keys(found: dict[str, Array]) -> dict[str, Array]:
    stems = [key.removesuffix("conv1.weight") for key in found if key.endswith("conv1.weight")]
    prefix = next(filter(_WRAPPERS.fullmatch, stems), "")
    arrays = {key.removeprefix(prefix): x for key, x in found.items() if key.startswith(prefix)}
    if "bn1.running_mean" not in arrays:
        return arrays
    return {
        key.replace(".running_mean", "._mean").replace(".running_var", "._variance"): (
            array.T if key == "fc.weight" else array
        )
        for key, array in arrays.items()
        if not key.endswith(".num_batches_tracked")
    }
