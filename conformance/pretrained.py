"""Checks that `--pretrained` gives PyTorch's logits, from the hub and from every kind of file.

python -m conformance.pretrained --torch .venv-torch/bin/python
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import oarlock
from oarlock.cli import models
from oarlock.cli.pictures import pretrained

REPOSITORIES = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}
# Of the largest logit.
TOLERANCE = 1e-5


def errors(name, repository, torch, directory):
    """For each source of the same weights, how far its logits are from PyTorch's."""
    coarse = np.random.default_rng(0).normal(size=(2, 3, 28, 28)).astype(np.float32)
    images = coarse.repeat(8, axis=2).repeat(8, axis=3)
    np.save(directory / "images.npy", images)
    safetensors = hf_hub_download(repository, "model.safetensors")
    program = Path(__file__).with_name("pytorch_resnet.py")
    subprocess.run([torch, "-P", program, safetensors, directory], check=True)
    expected = np.load(directory / "logits.npy")
    pdparams = directory / "model.pdparams"
    for source in [repository, safetensors, *sorted(directory.glob("*.pth")), pdparams]:
        model = models.build(models.describe(name, 1000))
        pretrained.fetch(str(source), name).load_into(model, name, with_head=True)
        model.eval()
        with oarlock.no_grad():
            logits = model(oarlock.to_tensor(images)).numpy()
        if source == repository:
            oarlock.save(model.state_dict(), pdparams)
        yield Path(source).name, np.abs(logits - expected).max() / np.abs(expected).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", required=True, help="a Python that has PyTorch")
    torch = parser.parse_args().torch
    failures = 0
    for name, repository in REPOSITORIES.items():
        with tempfile.TemporaryDirectory() as directory:
            for source, error in errors(name, repository, torch, Path(directory)):
                agrees = error <= TOLERANCE
                failures += not agrees
                print(f"{name} from {source}: {error:.1e} {'ok' if agrees else 'DIFFERS'}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
