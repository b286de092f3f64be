"""Layer classes, a file per topic."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.nn.layers.activation import *
from oarlock.nn.layers.adaptive_pooling import *
from oarlock.nn.layers.alignment_losses import *
from oarlock.nn.layers.attention import *
from oarlock.nn.layers.basic import *
from oarlock.nn.layers.batch_normalization import *
from oarlock.nn.layers.binary_losses import *
from oarlock.nn.layers.containers import *
from oarlock.nn.layers.convolution import *
from oarlock.nn.layers.decoding import *
from oarlock.nn.layers.distance import *
from oarlock.nn.layers.dropouts import *
from oarlock.nn.layers.embeddings import *
from oarlock.nn.layers.gating import *
from oarlock.nn.layers.layer_normalization import *
from oarlock.nn.layers.loss import *
from oarlock.nn.layers.many_class_losses import *
from oarlock.nn.layers.margin_losses import *
from oarlock.nn.layers.normalization import *
from oarlock.nn.layers.padding import *
from oarlock.nn.layers.pooling import *
from oarlock.nn.layers.rearranging import *
from oarlock.nn.layers.rectifiers import *
from oarlock.nn.layers.recurrent import *
from oarlock.nn.layers.recurrent_cells import *
from oarlock.nn.layers.regression_losses import *
from oarlock.nn.layers.resizing import *
from oarlock.nn.layers.synchronized import *
from oarlock.nn.layers.transformer import *
from oarlock.nn.layers.transformer_blocks import *
from oarlock.nn.layers.unpooling import *
from oarlock.nn.layers.unrolling import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
