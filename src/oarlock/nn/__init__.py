"""Layers, their functional forms, and initializers."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.nn import functional, init, initializer, utils
from oarlock.nn.clip import *
from oarlock.nn.layer import Layer as Layer
from oarlock.nn.layers import *
from oarlock.nn.layers.attention import additive_mask as _convert_attention_mask
from oarlock.nn.layers.batch_normalization import _BatchNormBase
from oarlock.nn.layers.convolution import _ConvNd
from oarlock.nn.layers.normalization import _InstanceNormBase
from oarlock.nn.layers.transformer_blocks import attr_per_part as _convert_param_attr_to_list
from oarlock.nn.parameter import Parameter as Parameter
from oarlock.nn.utils import spectral_norm as spectral_norm

Module = Layer

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
