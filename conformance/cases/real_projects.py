"""Calls that PaddleSeg and PaddleDetection make, and that Paddle's documentation does not offer."""

from conformance.language import check, each, normal
from conformance.subject import nn, paddle

ones = nn.initializer.Constant(1.0)

check.using(gradients=False)("add_n", each([normal(), normal(1)], [normal(1, 1), normal()]))
check("add_n", [normal(1), normal(1, 1)])
check.using(static=False)(lambda: paddle.create_parameter([2], "float32", attr=ones))
check.using(static=False)(lambda: paddle.create_parameter([2], "float32", attr=1.5))
check.using(static=False)(lambda w: nn.initializer.TruncatedNormal(w) and None, normal(2, 2))
