"""Writing a model as an ONNX file, with its weights beside it if protobuf cannot hold them."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from oarlock.foundation import release
from oarlock.foundation.dtypes import Array
from oarlock.onnx.nodes import Block, Declared, Model, Port
from oarlock.serialization.atomic import atomic_write

# Bytes. A protobuf message ends at 2 GiB, and the graph needs some of that.
LARGEST_EMBEDDED = 2**31 - 2**26
# Shape inference reads small constants, so they stay in the model.
_LEAST_EXTERNAL = 1024
# Runtimes can map weights that start on a page.
_PAGE = 4096


def write(model: Model, path: str, *, is_checked: bool) -> None:
    """The weights' file is named by its contents, so one rename switches to the whole new model."""
    encoder = _Encoder(model.block)
    imports = [helper.make_opsetid("", model.opset)]
    proto = helper.make_model(
        encoder.graph(model.block),
        opset_imports=imports,
        ir_version=helper.find_min_ir_version_for(imports),
        producer_name="oarlock",
        producer_version=release.VERSION,
    )
    constants = encoder.constants
    is_large = sum(array.nbytes for array in constants.values()) > LARGEST_EMBEDDED
    apart = {key: x for key, x in constants.items() if is_large and x.nbytes >= _LEAST_EXTERNAL}
    for name, array in constants.items():
        if name not in apart:
            _add_initializer(proto, name, array).raw_data = _bytes_of(array).tobytes()
    if is_checked:
        _check(proto, apart)

    directory, file_name = os.path.split(path)
    os.makedirs(directory or ".", exist_ok=True)
    older = _weight_files(directory, file_name) if os.path.exists(path) else set()
    location = f"{file_name}.{_digest(apart.values())}.data"
    try:
        if apart:
            _write_apart(proto, apart, directory, location)
        with atomic_write(path) as file:
            file.write(proto.SerializeToString())
    except Exception:
        _remove(directory, {location} - older)
        raise
    _remove(directory, older - {location})


def _check(proto: onnx.ModelProto, apart: dict[str, Array]) -> None:
    """Weights that are not written yet pass for inputs."""
    inputs = proto.graph.input
    count = len(inputs)
    inputs.extend(_value_info(name, Declared(Port(x.dtype), x.shape)) for name, x in apart.items())
    onnx.checker.check_model(proto, full_check=True)
    del inputs[count:]


def _add_initializer(proto: onnx.ModelProto, name: str, array: Array) -> Any:
    data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return proto.graph.initializer.add(name=name, dims=array.shape, data_type=data_type)


def _write_apart(
    proto: onnx.ModelProto, arrays: dict[str, Array], directory: str, location: str
) -> None:
    with atomic_write(os.path.join(directory, location)) as file:
        for name, array in arrays.items():
            file.write(bytes(-file.tell() % _PAGE))
            tensor = _add_initializer(proto, name, array)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": location, "offset": file.tell(), "length": array.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(_bytes_of(array))


def _bytes_of(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _digest(arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.nbytes.to_bytes(8))
        digest.update(_bytes_of(array))
    return digest.hexdigest()[:16]


def _weight_files(directory: str, file_name: str) -> set[str]:
    pattern = re.compile(re.escape(file_name) + r"\.[0-9a-f]{16}\.data")
    return set(filter(pattern.fullmatch, os.listdir(directory or ".")))


def _remove(directory: str, names: Iterable[str]) -> None:
    for name in names:
        with contextlib.suppress(OSError):
            os.unlink(os.path.join(directory, name))


def _value_info(name: str, declared: Declared) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(declared.port.dtype)
    return helper.make_tensor_value_info(name, element_type, declared.shape)


class _Encoder:
    """Turns blocks into protobuf. It names their values, and collects their constants."""

    def __init__(self, block: Block) -> None:
        self.constants: dict[str, Array] = {}
        self._names: dict[Port | None, str] = {None: ""}
        self._taken = {""}
        self._numbers = itertools.count()
        for declared in (*block.inputs, *block.outputs):  # These get the first choice of names.
            self._name(declared.port)

    def graph(self, block: Block, title: str = "model", is_nested: bool = False) -> onnx.GraphProto:
        nodes, own = [], self._local_constants(block) if is_nested else {}
        for node in block.nodes:
            assert node.kind is not None
            attributes = {
                name: self.graph(value, name, is_nested=True) if isinstance(value, Block) else value
                for name, value in node.attributes.items()
            }
            inputs = [own[x].name if x in own else self._name(x, "constant") for x in node.inputs]
            outputs = [self._name(port, node.kind.lower()) for port in node.outputs]
            name = f"{node.kind}_{next(self._numbers)}"
            nodes.append(helper.make_node(node.kind, inputs, outputs, name, **attributes))
        return helper.make_graph(
            nodes,
            title,
            [_value_info(self._name(each.port), each) for each in block.inputs],
            [_value_info(self._name(each.port), each) for each in block.outputs],
            list(own.values()),
        )

    def _local_constants(self, block: Block) -> dict[Port | None, onnx.TensorProto]:
        """Copies of the small ones, since shape inference reads no constant of an outer block."""
        return {
            port: numpy_helper.from_array(port.array, self._name(Port(port.dtype), "constant"))
            for port in dict.fromkeys(port for node in block.nodes for port in node.inputs)
            if port and port.array is not None and port.array.nbytes < _LEAST_EXTERNAL
        }

    def _name(self, port: Port | None, stem: str = "state") -> str:
        if port is not None and port not in self._names:
            name = port.name or ""
            while name in self._taken:
                name = f"{port.name or stem}_{next(self._numbers)}"
            self._names[port] = name
            self._taken.add(name)
            if port.array is not None:
                self.constants[name] = port.array
        return self._names[port]
