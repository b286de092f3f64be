"""Every module path that a Paddle program may import, and the Oarlock module that serves it."""

from oarlock.foundation import left_out

# Each public Oarlock module, then the deep and legacy Paddle paths that offer its names.
# `oarlock.x` itself is always `paddle.x`. Modules that are not listed are internal.
_TABLE: dict[str, list[str]] = {
    "oarlock": [],
    "oarlock.autograd": [
        "paddle.autograd.autograd",
        "paddle.autograd.backward_mode",
        "paddle.autograd.saved_tensors_hooks",
    ],
    "oarlock.autograd.py_layer": [],
    "oarlock.distributed": [],
    "oarlock.distributed.fleet": [],
    "oarlock.distributed.fleet.utils": ["paddle.distributed.fleet.recompute"],
    "oarlock.extend": [],
    "oarlock.fft": [],
    "oarlock.incubate": [],
    "oarlock.incubate.autograd": ["paddle.incubate.autograd.functional"],
    "oarlock.incubate.nn": ["paddle.incubate.nn.layer", "paddle.incubate.nn.layer.fused_linear"],
    "oarlock.incubate.nn.functional": [],
    "oarlock.incubate.operators": [],
    "oarlock.incubate.operators.resnet_unit": [],
    "oarlock.io": [
        "paddle.io.dataloader",
        "paddle.io.dataloader.batch_sampler",
        "paddle.io.dataloader.collate",
        "paddle.io.dataloader.dataset",
        "paddle.io.dataloader.sampler",
        "paddle.io.dataloader.worker",
        "paddle.io.reader",
    ],
    "oarlock.jit": [
        "paddle.jit.api",
        "paddle.jit.dy2static",
        "paddle.jit.dy2static.logging_utils",
        "paddle.jit.dy2static.program_translator",
        "paddle.jit.marker",
        "paddle.jit.translated_layer",
    ],
    "oarlock.linalg": [],
    "oarlock.nn": [
        "paddle.nn.decode",
        "paddle.nn.layer",
        "paddle.nn.layer.activation",
        "paddle.nn.layer.common",
        "paddle.nn.layer.container",
        "paddle.nn.layer.conv",
        "paddle.nn.layer.distance",
        "paddle.nn.layer.layers",
        "paddle.nn.layer.loss",
        "paddle.nn.layer.norm",
        "paddle.nn.layer.pooling",
        "paddle.nn.layer.rnn",
        "paddle.nn.layer.transformer",
        "paddle.nn.loss",
        "paddle.nn.modules",
        "paddle.nn.modules.container",
        "paddle.nn.modules.module",
        "paddle.nn.parameter",
    ],
    "oarlock.nn.clip": [],
    "oarlock.nn.functional": [
        "paddle.nn.functional.activation",
        "paddle.nn.functional.common",
        "paddle.nn.functional.conv",
        "paddle.nn.functional.distance",
        "paddle.nn.functional.extension",
        "paddle.nn.functional.input",
        "paddle.nn.functional.loss",
        "paddle.nn.functional.norm",
        "paddle.nn.functional.pooling",
        "paddle.nn.functional.sdpa",
    ],
    "oarlock.nn.functional.flash_attention": [],
    "oarlock.nn.initializer": [
        "paddle.nn.initializer.assign",
        "paddle.nn.initializer.constant",
        "paddle.nn.initializer.initializer",
        "paddle.nn.initializer.kaiming",
        "paddle.nn.initializer.normal",
        "paddle.nn.initializer.uniform",
        "paddle.nn.initializer.xavier",
    ],
    "oarlock.optimizer": [
        "paddle.optimizer.adadelta",
        "paddle.optimizer.adagrad",
        "paddle.optimizer.adam",
        "paddle.optimizer.adamax",
        "paddle.optimizer.adamw",
        "paddle.optimizer.asgd",
        "paddle.optimizer.lamb",
        "paddle.optimizer.lbfgs",
        "paddle.optimizer.momentum",
        "paddle.optimizer.nadam",
        "paddle.optimizer.optimizer",
        "paddle.optimizer.radam",
        "paddle.optimizer.rmsprop",
        "paddle.optimizer.rprop",
        "paddle.optimizer.sgd",
    ],
    "oarlock.optimizer.lr": [],
    "oarlock.regularizer": [],
    "oarlock.signal": [],
    "oarlock.static": ["paddle.static.input"],
    "oarlock.static.amp": [],
    "oarlock.static.nn": ["paddle.static.nn.control_flow"],
    "oarlock.tensor": [
        "paddle.tensor.attribute",
        "paddle.tensor.compat_softmax",
        "paddle.tensor.creation",
        "paddle.tensor.einsum",
        "paddle.tensor.linalg",
        "paddle.tensor.logic",
        "paddle.tensor.manipulation",
        "paddle.tensor.math",
        "paddle.tensor.ops",
        "paddle.tensor.random",
        "paddle.tensor.search",
        "paddle.tensor.stat",
        "paddle.tensor.to_string",
    ],
    "oarlock.utils": [
        "paddle.utils.deprecated",
        "paddle.utils.install_check",
        "paddle.utils.layers_utils",
        "paddle.utils.lazy_import",
    ],
    "oarlock.utils.dlpack": [],
    "oarlock.utils.download": [],
    "oarlock.utils.unique_name": [],
    "oarlock.vision": ["paddle.vision.image"],
    "oarlock.vision.datasets": [
        "paddle.vision.datasets.cifar",
        "paddle.vision.datasets.flowers",
        "paddle.vision.datasets.mnist",
        "paddle.vision.datasets.voc2012",
    ],
    "oarlock.vision.datasets.folder": [],
    "oarlock.vision.models": [
        "paddle.vision.models.alexnet",
        "paddle.vision.models.densenet",
        "paddle.vision.models.googlenet",
        "paddle.vision.models.inceptionv3",
        "paddle.vision.models.lenet",
        "paddle.vision.models.mobilenetv1",
        "paddle.vision.models.mobilenetv2",
        "paddle.vision.models.mobilenetv3",
        "paddle.vision.models.shufflenetv2",
        "paddle.vision.models.squeezenet",
    ],
    "oarlock.vision.models.resnet": [],
    "oarlock.vision.models.vgg": [],
    "oarlock.vision.ops": [],
    "oarlock.vision.transforms": ["paddle.vision.transforms.transforms"],
    "oarlock.vision.transforms.functional": [],
}

# What Paddle has for its own sake, and programs import in passing. Only these paths reach it.
SERVED: dict[str, list[str]] = {
    "oarlock.compat.served.core": ["paddle.base.core", "paddle.framework.core"],
    "oarlock.compat.served.device": ["paddle.device.cpu"],
    "oarlock.compat.served.framework": [
        "paddle.base",
        "paddle.base.data_feeder",
        "paddle.base.dygraph",
        "paddle.base.dygraph.base",
        "paddle.base.framework",
        "paddle.base.layer_helper",
        "paddle.base.param_attr",
        "paddle.common_ops_import",
        "paddle.framework",
        "paddle.framework.dtype",
        "paddle.framework.framework",
        "paddle.framework.io",
        "paddle.framework.random",
    ],
    "oarlock.utils.unique_name": ["paddle.base.unique_name"],
}

# Where Paddle's files hold names that we keep in another module than the one above.
_SUPPLEMENTS: dict[str, list[str]] = {
    "oarlock": [*SERVED["oarlock.compat.served.framework"], "paddle.tensor.creation"],
    "oarlock.linalg": ["paddle.tensor.linalg"],
}

# These import, with any submodule and any name, and raise when they are used.
LEFT_OUT: dict[str, left_out.Omission] = {
    "paddle._C_ops": left_out.RAW_OPS,
    "paddle._legacy_C_ops": left_out.RAW_OPS,
    "paddle.base.backward": left_out.STATIC_GRAPHS,
    "paddle.base.compiler": left_out.STATIC_GRAPHS,
    "paddle.base.executor": left_out.STATIC_GRAPHS,
    "paddle.distributed.ps": left_out.PARAMETER_SERVERS,
    "paddle.distributed.transpiler": left_out.PARAMETER_SERVERS,
    "paddle.incubate.asp": left_out.SPARSE,
    "paddle.inference": left_out.INFERENCE,
    "paddle.nn.quant": left_out.QUANTIZATION,
    "paddle.pir": left_out.STATIC_GRAPHS,
    "paddle.profiler": left_out.PROFILER,
    "paddle.quantization": left_out.QUANTIZATION,
    "paddle.sparse": left_out.SPARSE,
    "paddle.static.io": left_out.STATIC_GRAPHS,
    "paddle.static.quantization": left_out.QUANTIZATION,
    "paddle.sysconfig": left_out.CPP_EXTENSIONS,
    "paddle.utils.cpp_extension": left_out.CPP_EXTENSIONS,
}

# The modules that hold what does work of one that is left out.
WORKING_PARTS: dict[str, str] = {
    "paddle._C_ops": "oarlock.vision.ops.raw",
    "paddle._legacy_C_ops": "oarlock.vision.ops.legacy_raw",
}

PUBLIC_MODULES = {"paddle" + module.removeprefix("oarlock"): module for module in _TABLE} | {
    "paddle.device": "oarlock.compat.served.device",
    "paddle.device.cuda": "oarlock.compat.served.device.cuda",
    "paddle.version": "oarlock.compat.served.version",
}

# A path that is listed more than once has the names of each module. It appears with the first.
DEEP_PATHS: dict[str, list[str]] = {}
for _module, _paths in (*SERVED.items(), *_TABLE.items(), *_SUPPLEMENTS.items()):
    for _path in _paths:
        DEEP_PATHS.setdefault(_path, []).append(_module)
