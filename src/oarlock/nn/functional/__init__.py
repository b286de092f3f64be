"""What layers compute, as functions that hold no state."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.nn.functional.activation import *
from oarlock.nn.functional.affine import *
from oarlock.nn.functional.alignment_losses import *
from oarlock.nn.functional.attention import *
from oarlock.nn.functional.batch_normalization import *
from oarlock.nn.functional.beams import *
from oarlock.nn.functional.binary_losses import *
from oarlock.nn.functional.convolution import *
from oarlock.nn.functional.distance import *
from oarlock.nn.functional.dropouts import *
from oarlock.nn.functional.embeddings import *
from oarlock.nn.functional.encoding import *
from oarlock.nn.functional.flash_attention import (
    flash_attention_v3_varlen as flash_attention_v3_varlen,
)
from oarlock.nn.functional.flash_attention import flash_attn_qkvpacked as flash_attn_qkvpacked
from oarlock.nn.functional.flash_attention import (
    flash_attn_varlen_qkvpacked as flash_attn_varlen_qkvpacked,
)
from oarlock.nn.functional.flash_attention import flashmask_attention as flashmask_attention
from oarlock.nn.functional.fractional_pooling import *
from oarlock.nn.functional.gating import *
from oarlock.nn.functional.layer_normalization import *
from oarlock.nn.functional.loss import *
from oarlock.nn.functional.many_class_losses import *
from oarlock.nn.functional.margin_losses import *
from oarlock.nn.functional.normalization import *
from oarlock.nn.functional.padding import *
from oarlock.nn.functional.pooling import *
from oarlock.nn.functional.rearranging import *
from oarlock.nn.functional.regression_losses import *
from oarlock.nn.functional.resizing import *
from oarlock.nn.functional.sampling import *
from oarlock.nn.functional.unpooling import *
from oarlock.tensor.distances import pdist as pdist
from oarlock.tensor.regions import diag_embed as diag_embed

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
