"""`oarlock train`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from oarlock import jit, nn, optimizer
from oarlock.autograd import no_grad
from oarlock.cli import digits, launch, run_directory
from oarlock.cli.device import use_device
from oarlock.cli.errors import CommandError
from oarlock.cli.pictures.settings import as_flags
from oarlock.cli.progress import training_progress
from oarlock.cli.small_resnet import SmallResNet
from oarlock.distributed import DataParallel
from oarlock.foundation import job, random
from oarlock.io import DataLoader, TensorDataset
from oarlock.nn.layer import Layer

_EPOCHS = 15
_WIDTH = 32
_BATCH_SIZE = 32
_LEARNING_RATE = 0.05
_WEIGHT_DECAY = 5e-4


def main(
    out: Path | None, resume: bool, workers: int | None, device: str = "cpu", **options: Any
) -> None:
    """Train on the user's pictures, or else on the digits. An option that is None was not given."""
    given = {name: value for name, value in options.items() if value is not None}
    if resume or "data" in given:
        from oarlock.cli.pictures import training

        training.main(out, resume, workers, given, device)
        return
    shared = {name: given.pop(name) for name in ("epochs", "seed", "eager", "ranks") & given.keys()}
    if flags := as_flags({**given, "workers": workers}):
        raise CommandError(f"{flags[0]} needs pictures, as in `oarlock train FOLDER`", status=2)
    _train_on_digits(out, device, **shared)


def _train_on_digits(
    out: Path | None,
    device: str,
    epochs: int = _EPOCHS,
    seed: int = 0,
    eager: bool = False,
    ranks: int = 1,
) -> None:
    """Train on the digits, print the accuracy on the held-out ones, and save the run."""
    if ranks > 1 and job.size() == 1:
        if ranks > _BATCH_SIZE // 2:
            raise CommandError(f"-n needs at most {_BATCH_SIZE // 2} ranks, got {ranks}")
        options = [
            f"--epochs={epochs}",
            f"--seed={seed}",
            f"--device={device}",
            *["--eager"] * eager,
        ]
        options += [] if out is None else [f"--out={out}"]
        launch.main(["-m", "oarlock", "train", *options], ranks, labels_first_rank=False)
        return
    use_device(device)
    train_set, test_set = digits.load_split()
    sizes = {"channels": 1, "width": _WIDTH, "classes": len(digits.CLASSES)}
    if job.rank() > 0:
        _trained(sizes, train_set, epochs, seed, eager)
        return
    with run_directory.reserve(out, default=Path("runs/digits")) as directory:
        print(
            f"training a small ResNet on {len(train_set)} handwritten digits, "
            f"with {len(test_set)} held out",
            flush=True,
        )
        model = _trained(sizes, train_set, epochs, seed, eager)
        test_accuracy = accuracy(model, test_set)
        record = {
            "model": {"name": "small_resnet", "arguments": sizes},
            "input": {"layout": "NHWC", "shape": digits.IMAGE_SHAPE, "divisor": digits.MAX_PIXEL},
            "classes": digits.CLASSES,
            "training": {"data": "uci-digits", "epochs": epochs, "seed": seed},
            "metrics": {"test_accuracy": test_accuracy},
        }
        try:
            run_directory.write(directory, model.state_dict(), record)
        finally:
            print(f"test accuracy {test_accuracy:.4f}")
        print(f"saved {directory / run_directory.WEIGHTS}")


def _trained(
    sizes: dict[str, int], dataset: TensorDataset, epochs: int, seed: int, eager: bool
) -> Layer:
    random.seed(seed)
    model = SmallResNet(**sizes)
    if not eager:
        jit.to_static(model, full_graph=True)
    fit(DataParallel(model), dataset, epochs)
    return model


def fit(model: Layer, dataset: TensorDataset, epochs: int) -> None:
    """Train with momentum and a learning rate that falls to zero along a cosine."""
    loader = DataLoader(dataset, batch_size=_BATCH_SIZE, shuffle=True, drop_last=True)
    schedule = optimizer.lr.CosineAnnealingDecay(_LEARNING_RATE, T_max=epochs * len(loader))
    descent = optimizer.Momentum(
        schedule, parameters=model.parameters(), use_nesterov=True, weight_decay=_WEIGHT_DECAY
    )
    model.train()
    # All ranks have one seed, and so one shuffle. Each takes its share of every batch.
    share = slice(job.rank(), None, job.size())
    weight = len(range(_BATCH_SIZE)[share]) * job.size() / _BATCH_SIZE
    with training_progress(epochs, len(loader), quiet=job.rank() > 0) as report:
        for _ in range(epochs):
            for images, labels in loader:
                loss = nn.functional.cross_entropy(model(images[share]), labels[share])
                (loss * weight).backward()
                descent.step()
                descent.clear_grad()
                schedule.step()
                report(float(loss))


def accuracy(model: Layer, dataset: TensorDataset) -> float:
    """The fraction of `dataset` that `model` labels correctly."""
    model.eval()
    with no_grad():
        correct = sum(
            int((model(images).argmax(axis=1) == labels).sum())
            for images, labels in DataLoader(dataset, batch_size=_BATCH_SIZE)
        )
    return correct / len(dataset)
