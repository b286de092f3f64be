"""Losses and their layers."""

from conformance.language import check, each, integers, layer, normal, tensor, uniform
from conformance.subject import F


def f(names):
    return each(*(f"nn.functional.{name}" for name in names.split()))


ANY = each("mean", "sum", "none")
X, WEIGHT = normal(4, 3), each(None, uniform(3))
CLASSES = tensor([2, 0, 1, 2])
SOFT = tensor([[0.2, 0.3, 0.5], [1.0, 0.0, 0.0], [0.1, 0.8, 0.1], [0.5, 0.5, 0.0]], grad=False)
BITS = integers(4, 3, high=2, dtype="float32")
SIGNS = tensor([1.0, -1.0, -1.0, 1.0])

CE = "nn.functional.cross_entropy"
check(CE, X, each(CLASSES, tensor([[2], [0], [1], [2]])), WEIGHT, each(-100, 2), ANY)
check(CE, X, tensor([2, -100, 1, -100]), WEIGHT, reduction=ANY)
check(CE, X, tensor([2, 255, 1, 0], dtype="int32"), ignore_index=255)
check(CE, X, tensor([1, 1, 1, 1]), WEIGHT, ignore_index=1)
check(CE, normal(2, 3, 2, 2), integers(2, 2, 2, high=3), WEIGHT, each(-100, 0), ANY, axis=1)
check(CE, X, SOFT, WEIGHT, reduction=ANY, soft_label=True)
check(CE, X, each(CLASSES, SOFT), WEIGHT, reduction=ANY, label_smoothing=0.2)
check(CE, uniform(4, 3), CLASSES, use_softmax=False, reduction=ANY)
check(CE, uniform(4, 3), SOFT, soft_label=True, use_softmax=False)
check(CE, normal(4, 3, dtype="float64"), target=CLASSES)
check(CE, normal(3), tensor(1))
check(CE, normal(0, 3), integers(0), reduction=each("sum", "none"))
check(CE, X, CLASSES, each(uniform(2), None), reduction=each("mean", "max"))
check(CE, each(normal(), normal(4, 3, 2, 2)), CLASSES)
check(CE, X, SOFT, soft_label=True, ignore_index=1)
check(f("softmax_with_cross_entropy"), X, tensor([[2], [0], [1], [2]]), ignore_index=each(-100, 2))
check(f("softmax_with_cross_entropy"), X, SOFT, soft_label=True)
check(f("softmax_with_cross_entropy"), normal(2, 3, 2), integers(2, 1, 2, high=3), axis=1)
check.using(gradients=False)(f("softmax_with_cross_entropy"), X, SOFT, True, return_softmax=True)
check(f("nll_loss"), X, CLASSES, WEIGHT, each(-100, 2), ANY)
check(f("nll_loss"), normal(2, 3, 2), integers(2, 2, high=3), WEIGHT, reduction=ANY)
check(f("nll_loss"), normal(2, 3, 2, 2), integers(2, 2, 2, high=3), ignore_index=0)
check(f("nll_loss"), each(normal(4), normal(4, 2)), CLASSES)
check(f("kl_div"), X, SOFT, each(ANY, "batchmean"))
check(f("kl_div"), X, each(normal(4, 3), normal(4, 3, dtype="float64"), normal(3)), "sum", True)
check(f("kl_div"), normal(), uniform(), each("mean", "batchmean"))
check(f("dice_loss"), uniform(2, 2, 3), integers(2, 2, each(1, 2), high=3), each(1e-5, 0.5))
check(f("dice_loss"), uniform(4, 3, dtype="float64"), integers(4, 1, high=3, dtype="int32"))

PAIRED = f("mse_loss l1_loss smooth_l1_loss poisson_nll_loss soft_margin_loss")
check(PAIRED, X, normal(4, 3), reduction=each(ANY, "max"))
check(PAIRED, X, normal(4, 2))
check(PAIRED, normal(dtype="float64"), normal(dtype="float64"))
check(f("mse_loss l1_loss smooth_l1_loss"), normal(0, 3), normal(0, 3), each("sum", "none"))
check(f("mse_loss l1_loss square_error_cost"), X, normal(3))
TIES = tensor([-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0]), tensor([0.0] * 7)
check(f("l1_loss"), *TIES)
check(f("smooth_l1_loss"), *TIES, "none", each(0.5, 1.0, 3.0), each(True, False))
check(
    f("poisson_nll_loss"),
    uniform(4, 3),
    uniform(4, 3, high=4),
    each(True, False),
    each(True, False),
)
check(f("poisson_nll_loss"), uniform(4), uniform(4), False, epsilon=each(0.1, 0))
VARIANCES = [uniform(*shape, grad=False) for shape in ((4, 3), (4, 1), (4,), (3,))]
check(f("gaussian_nll_loss"), X, normal(4, 3), each(*VARIANCES), each(False, True), 0.3, ANY)
check(f("gaussian_nll_loss"), X, normal(4, 3), normal(4, 3))

check(f("binary_cross_entropy"), uniform(4, 3), each(BITS, uniform(4, 3)), WEIGHT, ANY)
check(f("binary_cross_entropy"), tensor([0.0, 1.0, 0.0, 1.0]), tensor([0.0, 0.0, 1.0, 1.0]))
check(f("binary_cross_entropy"), each(X, uniform(4, 2)), BITS)
LOGISTIC = "nn.functional.binary_cross_entropy_with_logits"
check(LOGISTIC, X, each(BITS, uniform(4, 3)), WEIGHT, ANY)
check(LOGISTIC, X, BITS, WEIGHT, ANY, uniform(3, high=3))
check(LOGISTIC, tensor([-90.0, 90.0, 0.5, 1.0]), tensor([1.0, 0.0, 1.0, -100.0]), reduction="none")
FOCAL = "nn.functional.sigmoid_focal_loss"
check(FOCAL, X, each(BITS, uniform(4, 3)), each(None, uniform(1), uniform()), reduction=ANY)
check(FOCAL, X, BITS, alpha=each(0.5, 1.0), gamma=each(0.0, 0.5, 3))
check(FOCAL, X, BITS, uniform(1, 1))
check(f("log_loss"), uniform(4, 1), each(uniform(4, 1), uniform(3, 1)), each(1e-4, 0.1))
check(f("soft_margin_loss"), normal(4), tensor([1, -1, -1, 1], dtype=each("int64", "float64")))
check(f("multi_label_soft_margin_loss"), X, each(BITS, normal(4)), each(WEIGHT, uniform(4, 3)), ANY)

check(f("margin_ranking_loss"), normal(4), each(normal(4), normal(1)), SIGNS, each(0.0, 0.5), ANY)
check(f("margin_ranking_loss"), *[SIGNS] * 3)
check(f("hinge_embedding_loss"), normal(4), each(SIGNS, tensor([1, -1, 0, 2])), each(1.0, 0.1), ANY)
ALIKE = each(SIGNS, tensor([1, -1, 0, -1]), normal(4, 1))
check(f("cosine_embedding_loss"), X, normal(4, 3), ALIKE, each(0, -0.9), ANY)
check(
    f("cosine_embedding_loss"), normal(3), each(normal(3), normal(2)), tensor([1]), reduction="none"
)
TRIPLET = X, normal(4, 3), normal(4, 3)
check(
    f("triplet_margin_loss"),
    *TRIPLET,
    each(1.0, 0.1),
    each(2, 1),
    swap=each(False, True),
    reduction=ANY,
)
check(f("triplet_margin_loss triplet_margin_with_distance_loss"), *TRIPLET, margin=each(2.0, -1))
check(f("triplet_margin_loss triplet_margin_with_distance_loss"), X, X, normal(4, 2))


def squared_distance(x, y):
    return (x - y).square().sum(-1)


def signed_distance(x, y):
    return (x - y).sum(-1)


DISTANCES = each(squared_distance, signed_distance)
check(f("triplet_margin_with_distance_loss"), *TRIPLET, DISTANCES, swap=each(False, True))
check(f("npair_loss"), X, normal(4, 3), each(CLASSES, SIGNS), each(0.002, 1.0))
check(f("npair_loss"), normal(0, 3), normal(0, 3), integers(0))
check(f("multi_margin_loss"), X, CLASSES, each(1, 2), each(1.0, 0.3), WEIGHT, ANY)
check(f("multi_margin_loss"), X, each(tensor([1, 2]), CLASSES), weight=uniform(2))
LISTS = tensor([[2, 0, -1], [-1, 1, 1], [1, -1, 0], [0, 1, 2]])
check(f("multi_label_margin_loss"), X, LISTS, ANY)
check(
    f("multi_label_margin_loss"),
    X,
    each(CLASSES, integers(4, 3, high=9), integers(4, 3, low=-3, high=2)),
)

# Every path of these trees has one length. For a shorter one Paddle adds log(2) a missing turn.
check(
    f("hsigmoid_loss"),
    X,
    each(tensor([3, 0, 1, 2]), tensor([[3], [0], [1], [1]])),
    4,
    normal(3, 3),
    each(None, normal(3, 1)),
)
check(f("hsigmoid_loss"), X, CLASSES, 1, normal(3, 3))
PATHS = integers(4, 2, high=4), integers(4, 2, high=2)
check(f("hsigmoid_loss"), X, CLASSES, 4, normal(4, 3), normal(4, 1), *PATHS)
TAILS = [[normal(3, 2), normal(2, 2)], [normal(3, 1), normal(1, 3)]]
WORDS = each(tensor([0, 6, 2, 1]), tensor([1, 0, 1, 1]), tensor([3, 3, 4, 2]), tensor([0, 1, 2, 7]))
check(
    f("adaptive_log_softmax_with_loss"),
    X,
    WORDS,
    normal(3, 4),
    TAILS,
    [2, 4, 7],
    each(None, normal(4)),
)
check(
    f("adaptive_log_softmax_with_loss"),
    normal(3),
    each(tensor(5), CLASSES),
    normal(3, 4),
    TAILS,
    [2, 4, 7],
)
check(
    f("class_center_sample"), tensor([5, 1, 5, 0], dtype=each("int32", "int64")), 8, each(2, 3, 9)
)

LABELS = tensor([[1, 1, 2], [3, 2, 0], [1, 0, 0]], dtype="int32")
FRAMES, COUNTS = [6, 4, 1], [3, 2, 1]
ALIGNED = normal(6, 3, 4), LABELS, tensor(FRAMES), tensor(COUNTS)
check(f("ctc_loss"), *ALIGNED, reduction=each(ANY, "max"), norm_by_times=each(False, True))
check(
    f("ctc_loss"), normal(6, 3, 5, dtype=each("float32", "float64")), *ALIGNED[1:], blank=each(4, 5)
)
check(
    f("ctc_loss"), *ALIGNED[:2], tensor([3, 4, 2]), tensor([3, 2, 0]), 0, "none", zero_infinity=True
)
TRANSDUCED = LABELS, tensor(FRAMES, dtype="int32"), tensor(COUNTS, dtype="int32")


def transduce(logits, *arguments, **options):
    return F.rnnt_loss(F.log_softmax(logits), *arguments, **options)


check(transduce, normal(3, 6, 4, 4), *TRANSDUCED, fastemit_lambda=each(0.0, 0.3), reduction=ANY)
check(f("rnnt_loss"), normal(3, 6, 4, 5, dtype="float64"), *TRANSDUCED, blank=4)

check(layer(each("nn.CrossEntropyLoss", "nn.NLLLoss"), uniform(3, grad=False), 2, ANY), X, CLASSES)
check(
    layer("nn.CrossEntropyLoss", label_smoothing=0.1),
    normal(3, 3),
    target=tensor([2, 0, 1]),
)
check(layer("nn.CrossEntropyLoss", axis=0), X, tensor([3, 0, 1]))
check(layer("nn.CrossEntropyLoss", soft_label=True), X, SOFT)
PLAIN = "BCEWithLogitsLoss BCELoss KLDivLoss L1Loss MSELoss MultiLabelSoftMarginLoss PoissonNLLLoss"
for name in f"{PLAIN} SmoothL1Loss SoftMarginLoss".split():
    check(layer(f"nn.{name}", reduction=each("mean", "none")), uniform(4, 3), BITS)
check(layer(each("nn.MSELoss", "nn.BCELoss", "nn.SoftMarginLoss"), reduction="max"), X, BITS)
check(layer("nn.BCEWithLogitsLoss", uniform(3), "sum", uniform(3)), X, BITS)
check(layer(each("nn.BCELoss", "nn.MultiLabelSoftMarginLoss"), uniform(3)), uniform(4, 3), BITS)
check(layer("nn.KLDivLoss", "batchmean", True), X, normal(4, 3))
check(layer("nn.SmoothL1Loss", "sum", 0.5, False), X, target=BITS)
check(layer("nn.PoissonNLLLoss", False, True, each(0.1, 0)), uniform(4), uniform(4, high=4))
check(layer("nn.GaussianNLLLoss", True, 0.3, "sum"), X, BITS, VARIANCES[0])
check(layer("nn.MarginRankingLoss", 0.5, "sum"), normal(4), normal(4), SIGNS)
check(layer("nn.HingeEmbeddingLoss", 0.5, "sum"), normal(4), SIGNS)
check(layer("nn.CosineEmbeddingLoss", each(-0.9, 2), "sum"), X, normal(4, 3), SIGNS)
check(layer("nn.TripletMarginLoss", 2.0, 1.0, 0.1, True, "sum"), *TRIPLET)
check(layer("nn.TripletMarginWithDistanceLoss", None, 2.0, True, "sum"), *TRIPLET)
check(layer("nn.MultiMarginLoss", 2, 0.5, uniform(3), "sum"), X, CLASSES)
check(layer("nn.MultiLabelMarginLoss", "sum"), X, LISTS)
check(layer("nn.HSigmoidLoss", 3, each(4, 1)), X, CLASSES)
check(layer("nn.HSigmoidLoss", 3, 4, is_custom=True), X, CLASSES, *PATHS)
check(
    layer("nn.AdaptiveLogSoftmaxWithLoss", 3, 7, each([4, 2], [0, 2], [2, 7], [2, 2])), X, CLASSES
)
check(layer("nn.CTCLoss", 0, "sum"), *ALIGNED, norm_by_times=True)
check(layer("nn.RNNTLoss", 0, 0.2, "sum"), normal(3, 6, 4, 4), *TRANSDUCED)
