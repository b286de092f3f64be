"""Runs the workloads in turns, checks that the frameworks agree, and prints the ratios."""

import argparse
from pathlib import Path

from rich.console import Console

from benchmarks import measuring, report
from benchmarks.arguments import interpreter, positive
from benchmarks.entries import PARTS, PEERS
from benchmarks.networks import MODELS, RESNET_STAGES
from oarlock.backends.cpu.report import describe
from oarlock.backends.cpu.runtime.threads import thread_count

_PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_GROUPS = {"models": list(MODELS), "parts": list(PARTS)}


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add, python = parser.add_argument, {"metavar": "PYTHON", "type": interpreter}
    add("--torch", **python, help="an interpreter that has PyTorch and ONNX Runtime")
    add("--paddle", **python, help="an interpreter that has Paddle")
    add("--only", nargs="+", choices=[*_GROUPS, *MODELS, *PARTS], default=list(_GROUPS))
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    add("--threads", nargs="+", type=positive, default=[thread_count()], metavar="N")
    add("--rounds", type=positive, default=7, metavar="N")
    add("--batch", type=positive, metavar="N")
    add("--size", type=positive, metavar="N", help="the images' side, or the sequences' length")
    add("--depth", type=positive, metavar="N", help="the layers of a ResNet, transformer or LSTM")
    add(
        "--compile-cache",
        default=Path.home() / ".cache" / "oarlock-benchmarks",
        metavar="FOLDER",
        help="where torch.compile keeps its code between runs (default: %(default)s)",
    )
    add("--warm", action="store_true", help="only fill that cache")
    add("--publish", action="store_true", help=f"write the models' results into {_PAGE.name}")
    return parser


def _workloads(options, parser):
    """The chosen models, resized, and the chosen parts."""
    names = dict.fromkeys(name for word in options.only for name in _GROUPS.get(word, [word]))
    sizes = {key: size for key in ("batch", "size", "depth") if (size := getattr(options, key))}
    models = [MODELS[name]._replace(**sizes) for name in names if name in MODELS]
    parts = [name for name in names if name in PARTS]
    if sizes and parts:
        parser.error(f"only the models can be resized, not {parts[0]}: choose some with --only")
    for model in models:
        if model.family == "mobilenet" and options.depth:
            parser.error("mobilenet has only one depth")
        if model.family == "resnet" and model.depth not in RESNET_STAGES:
            parser.error(f"a ResNet's depth is one of {list(RESNET_STAGES)}, got {model.depth}")
    has_torch = options.torch and "torch" in options.peers
    if (options.publish or options.warm) and not (models and has_torch):
        parser.error("--publish and --warm need some model, --torch, and torch among the peers")
    return models, parts


def main():
    parser = _parser()
    options = parser.parse_args()
    options.threads = sorted(set(options.threads))
    models, parts = _workloads(options, parser)
    console = Console(markup=False, highlight=False, width=170)
    if options.warm:
        for model in models:
            measuring.warm(model, options)
            console.print(f"Compiled: {model.title}")
        return
    for label, text in describe().items():
        console.print(f"{label}: {text}")
    of_models, of_parts = [], []
    try:
        for model in models:
            with console.status(model.title):
                of_models += measuring.measure_model(model, options)
        if options.publish:
            report.publish(of_models, _PAGE)
        for part in parts:
            with console.status(PARTS[part]):
                of_parts += measuring.measure_part(part, options)
    finally:
        # What was measured before a failure is still worth having.
        console.print(report.terminal_table(of_models + of_parts))


if __name__ == "__main__":
    main()
