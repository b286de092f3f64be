"""The commonest calls, which also exercise each form of case."""

from conformance.language import check, each, integers, layer, normal, tensor

check("add", normal(2, 3), each(normal(3), normal()))
check("concat", [normal(2, 3), normal(2, 3)], axis=each(0, -1, 2))
check("Tensor.sum", each(normal(2, 3), integers(2, 3), normal(0, 3)), axis=each(None, -1))
check("log", tensor([0.0, -1.0, 2.0]))
check(lambda x: (x[::-1], x.shape), each(normal(4), normal(4, dtype="bfloat16")))
check(layer("nn.Linear", 3, 4, bias_attr=each(None, False)), normal(2, 3))
for training in (True, False):
    check.using(training=training)(layer("nn.BatchNorm2D", 3), normal(2, 3, 4, 4))
