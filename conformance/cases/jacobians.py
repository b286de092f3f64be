"""`incubate.autograd.Jacobian` and `Hessian`."""

from conformance.language import check, each, normal
from conformance.subject import paddle

check = check.using(static=False)
FLAG = each(False, True)


def jacobian(x, y, is_batched):
    matrix = paddle.incubate.autograd.Jacobian(lambda a, b: (a * b, a.tanh()), [x, y], is_batched)
    return list(matrix.shape), matrix[:], matrix[:, 1], matrix[1, 1:3]


def hessian(x, y, is_batched):
    def total(a, b):
        return (a * a * b).sum(1, keepdim=True) if is_batched else (a * a * b).sum()

    matrix = paddle.incubate.autograd.Hessian(total, [x, y], is_batched)
    return list(matrix.shape), matrix[:]


check(each(jacobian, hessian), normal(2, 3), normal(2, each(1, 3)), FLAG)
check.using(gradients=False)(each(jacobian, hessian), normal(2, 2, grad=False), normal(2, 2), FLAG)
check(lambda x: paddle.incubate.autograd.Jacobian(paddle.multiply, [x, x])[:], normal(2))
check(lambda x: paddle.incubate.autograd.Hessian(paddle.tanh, x)[:], normal(2))
