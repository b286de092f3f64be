"""Batch, layer, group, instance, local and spectral normalisation."""

from conformance.language import check, each, layer, normal, tensor, uniform
from conformance.subject import nn, paddle

BOTH = each(False, True)
INPUTS = each(normal(3, 6), normal(2, 6, 5), normal(2, 6, 3, 2), normal(1, 6, 2, 2, 3))
LAST = each(normal(2, 5, 6), normal(2, 3, 2, 6), normal(1, 2, 2, 3, 6))
IMAGES, VECTOR = normal(2, 6, 3, 2), normal(6)
eager = check.using(static=False)
# For where Paddle's gradients are wrong: see docs/differences.md.
forward = check.using(gradients=False)

group_norm = "nn.functional.group_norm"
check(group_norm, INPUTS, each(1, 2), 0.01, VECTOR, each(None, VECTOR))
forward(group_norm, INPUTS, 2, bias=each(None, VECTOR))
check(group_norm, LAST, each(1, 3, 6), weight=VECTOR, bias=VECTOR, data_format="NHWC")
check(group_norm, IMAGES, each(0, 4, 6, 12), weight=VECTOR, data_format=each("NCL", "CHW"))
forward(group_norm, each(normal(0, 6, 2), normal(6), normal(2, 6, 2, dtype="float64")), 2)
check(group_norm, IMAGES, 2, weight=normal(5))
check(group_norm, normal(2, 20, 41, 40), 4, weight=normal(20), bias=normal(20))
check("group_norm", IMAGES, 3, VECTOR, VECTOR, 0.1)
forward("group_norm", input=IMAGES, num_groups=3, eps=0.1)
check(layer("nn.GroupNorm", 2, 6, bias_attr=each(None, False)), INPUTS)
forward(layer("nn.GroupNorm", 2, 6, affine=False), IMAGES)
check(layer("nn.GroupNorm", 3, 6, eps=0.1, data_format="NLC"), LAST)

instance_norm = "nn.functional.instance_norm"
forward(instance_norm, normal(2, 6, 5), weight=each(None, VECTOR), bias=each(None, VECTOR))
check(instance_norm, INPUTS, VECTOR, uniform(6), VECTOR, VECTOR, eps=0.1)
check(instance_norm, each(normal(6), normal(0, 6, 2), normal(2, 6, 2, dtype="float64")))
check(layer(each(*(f"nn.InstanceNorm{rank}D" for rank in (1, 2, 3))), 6, 0.01), INPUTS)
check(layer("nn.InstanceNorm2D", 6, weight_attr=each(None, False), bias_attr=False), IMAGES)

response = "nn.functional.local_response_norm"
check(response, INPUTS, each(1, 2, 5, 8), 0.5, 0.6, 2.0)
check(response, LAST, each(3, 4), 1.0, data_format="NHWC")
check(layer("nn.LocalResponseNorm", 3, data_format=each("NCHW", "NHWC", "HW")), IMAGES)

normalize = "nn.functional.normalize"
check(normalize, IMAGES, each(2, 1, 3, 0.5, float("inf"), -1), each(0, 1, -1))
check(normalize, each(normal(4), normal(2, 0), normal(2, dtype="float64")), axis=each(0, -1, 2))
forward(normalize, input=tensor([[0.0, 0.0], [0.1, 0.2], [3.0, 4.0]]), dim=1, eps=0.5)
forward(normalize, normal(2, 3), out=normal(2, 3, grad=False))

for shape, dim in (((3, 4), 0), ((3, 4), 1), ((2, 3, 2, 2), 1)):
    forward(layer("nn.SpectralNorm", shape, dim, each(0, 1, 3)), normal(*shape))

check("layer_norm", IMAGES, [3, 2], each(None, VECTOR), each(None, VECTOR), 0.001)
check("nn.functional.layer_norm", IMAGES, each(2, [6, 3, 2], [3], []))
check(layer("nn.LayerNorm", each(6, [5, 6]), elementwise_affine=BOTH, bias=BOTH), normal(2, 5, 6))

for training in (False, True):
    batch = check.using(training=training)
    batch(layer(each(*(f"nn.BatchNorm{rank}D" for rank in (1, 2, 3))), 6, 0.8, 0.01), INPUTS)
    batch(layer("nn.BatchNorm2D", 6, data_format="NHWC", use_global_stats=each(None, True)), LAST)
    batch(layer("nn.BatchNorm", 6, each(None, "relu"), use_global_stats=BOTH), INPUTS)
    batch(layer("nn.BatchNorm2D", 6, weight_attr=False, bias_attr=False), IMAGES)
ACTS = "gelu relu6 sigmoid silu swish tanh hard_swish hardswish leaky_relu hard_sigmoid hardsigmoid"
ACTS += " mish elu softplus softsign softmax selu"
check(layer("nn.BatchNorm", 6, each(*ACTS.split())), IMAGES)


def frozen_by_rate(name, keyword, *arguments, **options):
    attrs = {key: paddle.ParamAttr(learning_rate=0.0) for key in (keyword, "bias_attr")}
    made = getattr(nn, name)(*arguments, **attrs, **options)
    return [parameter.stop_gradient for parameter in made.parameters()]


eager(frozen_by_rate, "GroupNorm", "weight_attr", 2, 4)
eager(frozen_by_rate, each("BatchNorm2D", "InstanceNorm2D", "LayerNorm"), "weight_attr", 4)
eager(frozen_by_rate, "BatchNorm", "param_attr", 4, use_global_stats=BOTH)
eager(lambda: list(map(repr, (nn.GroupNorm(2, 4), nn.InstanceNorm1D(3), nn.LocalResponseNorm(3)))))
