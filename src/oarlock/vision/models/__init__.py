"""Image classifiers, whose `state_dict` keys are Paddle's.

With `num_classes` of 0 or less a model has no classifier, and with `with_pool=False` no last pool.
"""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.vision.models.alexnet import *
from oarlock.vision.models.densenet import *
from oarlock.vision.models.googlenet import *
from oarlock.vision.models.inceptionv3 import *
from oarlock.vision.models.lenet import *
from oarlock.vision.models.mobilenetv1 import *
from oarlock.vision.models.mobilenetv2 import *
from oarlock.vision.models.mobilenetv3 import *
from oarlock.vision.models.resnet import *
from oarlock.vision.models.shufflenetv2 import *
from oarlock.vision.models.squeezenet import *
from oarlock.vision.models.vgg import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
