"""Runs under PyTorch: writes a ResNet's logits, and its weights in each way that PyTorch saves.

python pytorch_resnet.py WEIGHTS.safetensors DIRECTORY
"""

import json
import sys
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

DTYPES = {"F32": torch.float32, "I64": torch.int64}


def read_safetensors(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    weights = OrderedDict()
    for key, entry in header.items():
        first, last = entry["data_offsets"]
        raw = bytearray(data[start + first : start + last])
        weights[key] = torch.frombuffer(raw, dtype=DTYPES[entry["dtype"]]).reshape(entry["shape"])
    return weights


def resnet(w, x):
    def unit(x, conv, norm, stride=1):
        filters = w[f"{conv}.weight"]
        x = F.conv2d(x, filters, None, stride, filters.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(w[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in sorted({".".join(key.split(".")[:2]) for key in w if key.startswith("layer")}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        strides = [1, stride, 1] if f"{block}.conv3.weight" in w else [stride, 1]
        y = x
        for n, step in enumerate(strides, 1):
            y = unit(y.relu() if n > 1 else y, f"{block}.conv{n}", f"{block}.bn{n}", step)
        if f"{block}.downsample.0.weight" in w:
            x = unit(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + y).relu()
    return F.linear(x.mean((2, 3)), w["fc.weight"], w["fc.bias"])


def main(source, directory):
    weights, directory = read_safetensors(source), Path(directory)
    logits = resnet(weights, torch.from_numpy(np.load(directory / "images.npy")))
    np.save(directory / "logits.npy", logits.numpy())
    torch.save(weights, directory / "plain.pth")
    torch.save(weights, directory / "before-1.6.pth", _use_new_zipfile_serialization=False)
    wrapped = {
        f"module.{key}": x.to(memory_format=torch.channels_last) if x.ndim == 4 else x
        for key, x in weights.items()
    }
    torch.save({"epoch": 3, "state_dict": wrapped}, directory / "wrapped-channels-last.pth")


if __name__ == "__main__":
    main(*sys.argv[1:])
