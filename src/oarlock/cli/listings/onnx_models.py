"""Listings of ONNX models."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oarlock.cli.listings.text import Stored, op_counts, section, tensors, typed
from oarlock.serialization.source import Source, Unreadable, byte_count, damaged


def is_next(source: Source) -> bool:
    """A model opens with its first field, a small version number."""
    opening = source.peek(2)
    return len(opening) == 2 and opening[0] == 0x08 and 0 < opening[1] < 0x80


def listing(path: Path) -> Iterator[str]:
    """Weights that the model keeps in other files are listed, and those files are not opened."""
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        raise Unreadable("it looks like ONNX, which needs `pip install onnx`") from None
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise damaged(error) from None
    graph = model.graph
    if not graph.output or not model.opset_import:
        raise damaged("an ONNX model needs a graph and an opset")
    opsets = ", ".join(f"{x.domain or 'ai.onnx'} {x.version}" for x in model.opset_import)
    about = [("opsets", opsets), ("producer", f"{model.producer_name} {model.producer_version}")]
    weights = [_stored(x) for x in graph.initializer]
    weight_names = {x.name for x in graph.initializer}
    ends = {"input": [x for x in graph.input if x.name not in weight_names], "output": graph.output}
    yield f"{path}: an ONNX model"
    yield from section("Model", about + [(str(x.key), str(x.value)) for x in model.metadata_props])
    yield from section(
        "Signature", [(end, str(x.name), _type(x.type)) for end in ends for x in ends[end]]
    )
    yield from op_counts(_op_names(graph))
    yield from tensors(weights, "Weights")


def _dtype(code: int) -> Any:
    import onnx

    try:
        return onnx.helper.tensor_dtype_to_np_dtype(code)
    except KeyError:
        raise Unreadable(f"it holds a tensor of the unknown dtype {code}") from None


def _stored(tensor: Any) -> Stored:
    dtype, shape = _dtype(tensor.data_type), list(tensor.dims)
    declared = byte_count(dtype, shape)
    # Four-bit elements are packed, so the bytes that are there count, where there are any.
    size = len(tensor.raw_data) if tensor.HasField("raw_data") else declared
    if size * 8 < math.prod(shape):
        raise damaged(f"{tensor.name!r:.100} declares {declared:,} bytes and holds {size:,}")
    return Stored(str(tensor.name), dtype.name, shape, size)


def _type(declared: Any) -> str:
    if (kind := declared.WhichOneof("value")) != "tensor_type":
        return str(kind or "unknown").removesuffix("_type")
    tensor = declared.tensor_type
    sizes = [
        x.dim_value if x.HasField("dim_value") else x.dim_param or "?" for x in tensor.shape.dim
    ]
    return typed(_dtype(tensor.elem_type), sizes if tensor.HasField("shape") else ["..."])


def _op_names(graph: Any) -> Iterator[str]:
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain else str(node.op_type)
        for attribute in node.attribute:
            for inner in (*attribute.graphs, *([attribute.g] if attribute.HasField("g") else [])):
                yield from _op_names(inner)
