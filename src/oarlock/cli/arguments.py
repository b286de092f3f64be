"""The arguments of `train` and `predict`, and the kinds of value that flags take."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path

from oarlock.cli.pictures.settings import AUGMENTATIONS, MODELS, Settings


def add_training(parser: argparse.ArgumentParser) -> None:
    """Defaults are None, so that `--resume` can tell which flags were given."""
    add = parser.add_argument
    add(
        "data",
        nargs="?",
        type=_path,
        metavar="DATA",
        help="a folder with a folder for each class, or with train and val folders of those; "
        "or a file that lists paths and labels (default: the digits)",
    )
    add(
        "--epochs",
        type=integer(minimum=1),
        metavar="N",
        help=f"passes over the training images (default: {Settings.epochs}; for the digits, 15)",
    )
    add(
        "--seed",
        type=integer(minimum=0),
        metavar="N",
        help="seeds the first weights, the shuffling and the augmentation (default: 0)",
    )
    add(
        "--out",
        type=directory,
        metavar="RUN",
        help="directory to save the run in (default: runs/pictures or runs/digits, then ...-2)",
    )
    add(
        "-n",
        dest="ranks",
        type=integer(minimum=1),
        metavar="N",
        help="ranks that share each batch (default: 1)",
    )
    add("--eager", action="store_true", default=None, help="run op by op, without to_static")
    _add_device(parser)

    add = parser.add_argument_group("for pictures").add_argument
    add(
        "--model",
        choices=MODELS,
        metavar="NAME",
        help=f"one of %(choices)s (default: {Settings.model})",
    )
    add(
        "--pretrained",
        type=_text,
        metavar="SOURCE",
        help="weights to start from: a name on the Hugging Face hub, such as "
        "timm/resnet18.a1_in1k, or a .safetensors, .pth or .pdparams file",
    )
    add("--resume", action="store_true", help="go on with the run in --out")
    add("--val", type=_path, metavar="DATA", help="a folder or list of validation pictures")
    add(
        "--val-fraction",
        type=_number("from 0 to below 1", lambda share: 0 <= share < 1),
        metavar="F",
        help=f"or else the share of each class to hold out (default: {Settings.val_fraction})",
    )
    add(
        "--size",
        type=integer(minimum=8, maximum=4096),
        metavar="N",
        help=f"side of the model's input (default: {Settings.size}; for small_resnet, 32)",
    )
    add("--augment", choices=AUGMENTATIONS, help=f"(default: {Settings.augment})")
    add(
        "--batch-size",
        type=integer(minimum=2),
        metavar="N",
        help=f"pictures in a step, over all ranks (default: {Settings.batch_size})",
    )
    add(
        "--lr",
        type=_number("above 0", lambda rate: 0 < rate < math.inf),
        metavar="RATE",
        help=f"the highest learning rate (default: {Settings.lr})",
    )
    add(
        "--workers",
        type=integer(minimum=0, maximum=256),
        metavar="N",
        help="processes that prepare a rank's batches (default: one for each core, up to 8)",
    )


def add_predicting(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=directory, metavar="RUN", help="the directory that `train` saved")
    add("images", nargs="+", type=_path, metavar="IMAGE", help="a picture, or a folder of them")
    add(
        "--top",
        type=integer(minimum=1),
        default=1,
        metavar="K",
        help="how many classes to give for each (default: 1)",
    )
    add("--json", dest="as_json", action="store_true", help="print JSON")
    _add_device(parser)


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", type=_device, default="cpu", help="cpu, gpu or gpu:N (default: cpu)"
    )


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|gpu(:\d+)?", text):
        raise argparse.ArgumentTypeError(f"needs cpu, gpu or gpu:N, got {text!r}")
    return text


def integer(minimum: int, maximum: int = 2**32 - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not minimum <= int(text) <= maximum:
            needs = f"an integer from {minimum} to {maximum}"
            raise argparse.ArgumentTypeError(f"needs {needs}, got {text!r}")
        return int(text)

    return parse


def directory(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("needs a directory, got ''")
    return Path(text).expanduser()


def _number(bounds: str, is_within: Callable[[float], bool]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not is_within(float(text)):
            raise argparse.ArgumentTypeError(f"needs a number {bounds}, got {text!r}")
        return float(text)

    return number


def _text(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("needs a name, got ''")
    return text


def _path(text: str) -> Path:
    return Path(_text(text)).expanduser()
