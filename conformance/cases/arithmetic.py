"""Elementwise arithmetic, comparisons, logic and bits."""

from math import inf, nan

from conformance.language import booleans, check, each, integers, normal, tensor, uniform
from conformance.subject import paddle

values = check.using(gradients=False)
FLOATS = each("float32", "float64")
HALVES = each("float16", "bfloat16")
INTEGERS = each("int32", "int64")
EXTREMES = tensor([0.0, inf, -inf, nan, -2.5])


def names(text):
    return each(*text.split())


def methods(text):
    return each(*(f"Tensor.{name}" for name in text.split()))


ANYWHERE = names("""
    abs neg negative positive square exp expm1 sin cos tan atan sinh cosh tanh asinh erf sigmoid
    floor ceil round trunc frac sign rad2deg deg2rad
""")
WITHIN_ONE = names("sqrt rsqrt log log2 log10 log1p reciprocal asin acos atanh")
check(ANYWHERE, each(normal(2, 3), normal(dtype="float64"), normal(0, 2)))
check(WITHIN_ONE, each(uniform(2, 3), uniform(dtype="float64"), uniform(0, 2)))
check(names("abs neg square exp sqrt log round"), uniform(3, dtype=HALVES))
check(ANYWHERE, integers(3, low=-3))
check(WITHIN_ONE, integers(3, low=1, dtype="int32"))
check("acosh", uniform(3, low=1.5, high=4))
values(names("abs exp sqrt log floor ceil round sign sigmoid reciprocal nan_to_num"), EXTREMES)
check(names("isnan isinf isfinite isposinf isneginf"), each(EXTREMES, integers(2), normal()))
check("signbit", each(tensor([0.0, -0.0, -inf, 2.0]), integers(4, low=-3)))
check("round", tensor([0.5, 1.5, 2.5, -0.5, 12.345, 155.0]), each(0, 1, -1))
check("nan_to_num", EXTREMES, 1.0, each(None, 7.0), -7.0)
check("frexp", each(normal(2, 3, dtype=FLOATS), tensor([1.0, 8.0, -0.5]), integers(2)))

BINARY = names("add subtract multiply divide maximum minimum fmax fmin atan2 hypot copysign")
check(BINARY, normal(2, 3), each(normal(2, 3), normal(3), normal()))
check(
    names("add subtract multiply divide maximum minimum"), normal(2, 1), normal(3, dtype="float64")
)
check(names("add subtract multiply divide maximum"), normal(0, 3), normal(3))
check(names("add multiply maximum"), normal(2, 3), each(normal(2), integers(3)))
check(names("mul div sub true_divide Tensor.mul"), normal(2, 3), normal(3))
check(names("add subtract multiply divide"), normal(3, dtype=HALVES), normal(3))
WHOLE = names("add subtract multiply divide maximum minimum fmax floor_divide remainder gcd lcm")
check(WHOLE, integers(2, 3, low=-9, high=9), tensor([4, -6, 1]))
check(names("gcd lcm"), tensor([0, 0, 12], "int32"), tensor([0, 5, 0], "int32"))
check(names("add multiply"), booleans(4), booleans(4))
check(names("remainder mod floor_mod floor_divide"), normal(2, 3), tensor([0.7, -0.3, 2.0]))
check(names("maximum minimum fmax fmin"), tensor([1.0, 2.0, 3.0]), tensor([1.0, 5.0, 0.0]))
values(names("maximum minimum fmax fmin"), tensor([nan, 2.0, nan]), tensor([1.0, nan, nan]))
check(names("add subtract"), normal(3), normal(3), alpha=2)
values("divide", normal(4), normal(4), rounding_mode=each("floor", "trunc", "up"))
check("divide", tensor([7, -7]), tensor([2, 2]), rounding_mode=each("floor", "trunc"))
check("pow", uniform(2, 3), each(2, 0.5, -1, 0, 3, uniform(3), uniform()))
check("pow", integers(3), each(2, integers(3)))
check("heaviside", each(tensor([-1.0, 0.0, 2.0, nan]), normal(2, 1)), normal(4))
check("heaviside", integers(4, low=-1, high=2), integers(4))
check("copysign", tensor([1.0, -2.0, 0.0]), each(-1, 0.5, tensor([-0.0, 0.0, -1.0])))
check("copysign", integers(4, low=-4), integers(4, low=-4))
check.using(tolerance=0)("nextafter", tensor([1.0, 0.5]), tensor([2.0, 0.0]))
check("ldexp", each(normal(3, dtype=FLOATS), integers(3)), each(integers(3, low=-4), normal(1)))
check("lerp", normal(2, 3), normal(3), each(0.3, normal(2, 1, grad=False)))
check("scale", each(normal(3), integers(3)), 2.0, 1.0, each(True, False))
check("scale", normal(3), tensor([2.0], grad=False), act=each(None, "tanh"))
check(names("clip clamp"), normal(2, 3), each(None, -0.5, tensor(0.0, grad=False)), each(None, 0.5))
check("clip", integers(5), each(1, None), 3)
check("clip", normal(3), 1.0, 0.0)
check("add_n", each([normal(2), normal(2), normal(2)], normal(2), [integers(2), integers(2)]))

OPERANDS = each(normal(3), normal(), integers(3, low=1, dtype=INTEGERS))
check(lambda x, y: (x + y, y - x, x * y, x / y, y / x, -x), OPERANDS, each(2, 1.5))
check(lambda x, y: (x // y, x % y, x**y, y**x), each(uniform(3), integers(3, low=1)), 2)
check(lambda x, y: (x < y, x <= y, x > y, x >= y, x == y, x != y), OPERANDS, each(2, 1.5))
check(
    lambda x, y: x * y,
    each(normal(2), integers(2), normal(2, dtype="float16")),
    normal(dtype=FLOATS),
)

COMPARISONS = names("""
    equal not_equal less_than less_equal greater_than greater_equal eq ne lt le gt ge less greater
""")
check(COMPARISONS, tensor([1.0, 2.0, nan, 4.0]), tensor([[2.0], [nan]]))
check(names("equal less_than"), each(integers(4), booleans(4)), each(integers(4), booleans(4)))
check(names("equal_all allclose isclose"), tensor([1.0, nan]), each(tensor([1.0, nan]), normal(2)))
check(names("allclose isclose"), tensor([1.0, nan]), tensor([1.05, nan]), each(0.1, 0.0), 0.0, True)
check("equal_all", integers(2, high=1), integers(each(2, 3), high=1))
LOGIC = names("logical_and logical_or logical_xor")
check(LOGIC, booleans(2, 4), booleans(4))
check(LOGIC, tensor([0.0, 1.0, nan]), tensor([0.0, 0.0, 2.0]))
check("logical_not", each(booleans(4), integers(4), EXTREMES))
check("where", booleans(2, 3), each(normal(3), 1.0), each(normal(2, 1), 0.0))
check("where", booleans(2, 3))
check("masked_fill", normal(2, 3), booleans(3), each(-1.0, normal(grad=False)))

BYTES = integers(6, low=-128, high=128, dtype="int8")
check(names("bitwise_and bitwise_or bitwise_xor"), BYTES, BYTES)
check(names("bitwise_and bitwise_or bitwise_xor"), booleans(4), booleans(2, 1))
check(names("bitwise_not bitwise_invert"), each(BYTES, booleans(3), integers(3, dtype="uint8")))
SHIFTS = names("bitwise_left_shift bitwise_right_shift")
check(SHIFTS, BYTES, tensor([0, 1, 7, 8, 9, -1], "int8"), each(True, False))
check(SHIFTS, integers(2, 3, low=-99, high=99), integers(3), each(True, False))
check(lambda x: (x << 2, x >> 1, 3 << x, 64 >> x, x ^ x, ~x), integers(4))

TWINS = methods("add_ subtract_ sub_ multiply_ mul_ divide_ div_ remainder_ mod_ floor_mod_ hypot_")
values(TWINS, normal(2, 3, grad=False), each(uniform(3, grad=False), uniform(2, 2, 3, grad=False)))
values(methods("copysign_ ldexp_"), normal(3, grad=False), normal(3, grad=False))
values(methods("abs_ exp_ neg_ frac_ trunc_ round_ square_"), normal(3, grad=False))
# A converted function cannot give a tensor from outside another dtype.
retyping = check.using(static=False)
retyping("logical_not_", normal(3, grad=False))
retyping("ldexp_", integers(3), integers(3))
check(lambda x: (x * 2).less_than_(x), normal(3, grad=False))
check(methods("gcd_ lcm_ bitwise_left_shift_ bitwise_right_shift_"), integers(3), integers(3))
RETYPING = methods("""
    equal_ not_equal_ less_than_ less_ less_equal_ greater_than_ greater_equal_ logical_and_
    logical_or_ logical_xor_
""")
retyping(RETYPING, integers(4, high=2), integers(4, high=2))
check(methods("equal_ logical_and_"), booleans(4), each(booleans(4), booleans(2, 4)))
check(lambda c, x, y: paddle.where_(c, x * 1, y), booleans(3), normal(3), normal(3))
check(lambda x: (x * 2).clamp_(0.0).sqrt_(), uniform(3))
check(names("add mul div gt eq maximum"), input=normal(3), other=normal(3))
