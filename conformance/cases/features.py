"""Embeddings, encodings, linear maps, distances, and dropout where it draws nothing."""

from conformance.language import check, each, integers, layer, normal, tensor, uniform
from conformance.subject import nn, paddle


def f(names):
    return each(*(f"nn.functional.{name}" for name in names.split()))


IDS = tensor([[0, 2, 2], [4, 1, 2]])
check(
    f("embedding"), IDS, normal(5, 3), each(None, 0, 2, -1, 5), scale_grad_by_freq=each(False, True)
)
check(f("embedding"), each(tensor(3), tensor([1], dtype="int32"), integers(0, 2)), normal(5, 3))
check(f("embedding"), each(tensor([5]), tensor([-2])), normal(5, 3))
check(f("embedding"), IDS, each(normal(5, 3, dtype="float64"), normal(5), normal(5, 2, 2)))
check(f("embedding"), integers(40, 3, high=9), normal(9, 50), 1)
check(f("embedding"), input=IDS, weight=normal(5, 3))
check(layer("nn.Embedding", 5, 3, each(None, 2, -3, 5), each(None, 0.5)), IDS)
check(layer("nn.Embedding", 5, 3, max_norm=0.5, norm_type=each(1.0, 3.0)), IDS)
check(layer("nn.Embedding", each(5, 0), each(2, 0), scale_grad_by_freq=True), input=IDS)
check(layer("nn.Embedding", 5, 3, _freeze=each(False, True), dtype=each(None, "float64")), IDS)
eager = check.using(static=False)
eager(lambda w: nn.Embedding(5, 3, 1, _weight=w, _freeze=True).weight, normal(each(4, 5), 3))
eager(lambda: nn.Embedding(5, 3, -2).weight[3])
eager(lambda: (repr(nn.Embedding(5, 3, 1)), nn.Embedding(5, 3, -1).padding_idx))

check(f("one_hot"), each(IDS, tensor(1), tensor([3], dtype="int32")), each(-1, 5, 2))
check(
    f("label_smooth"), each(uniform(2, 3), uniform(2, 2, 3, dtype="float64")), None, each(0, 0.2, 2)
)
check(f("label_smooth"), uniform(2, 3), each(uniform(3), uniform(1, 3)))
LENGTHS = each(tensor([3, 0, 2]), tensor([[1], [4]], dtype="int32"), tensor(2), integers(0))
check(f("sequence_mask"), LENGTHS, each(None, 2, 5), each("int64", "bool", "float32"))
check(f("sequence_mask"), tensor([1.5, -1.0, 3.0]), each(None, tensor([4], dtype="int32")))

check(
    f("linear"),
    each(normal(3), normal(2, 2, 3), normal(0, 3), normal(2, 2)),
    normal(3, 4),
    normal(4),
)
check(f("linear"), normal(2, 3), normal(3, 4), each(None, normal(1, 4), normal(1), normal(3)))
check(
    f("bilinear"), normal(2, 3), normal(2, 4), normal(5, 3, 4), each(None, normal(1, 5), normal(5))
)
check(
    f("bilinear"), each(normal(1, 3), normal(2, 2), normal(2, 1, 3)), normal(2, 4), normal(5, 3, 4)
)
check(layer("nn.Bilinear", 3, 4, 2, bias_attr=each(None, False)), normal(5, 3), normal(5, 4))
check(layer("incubate.nn.FusedLinear", 3, 4, None, False, each(False, True)), normal(2, 3))
check(layer("nn.Flatten", each(0, 1), each(-1, 1)), normal(2, 3, 4))
check(layer("nn.Unflatten", each(1, -2), each([2, 3], [-1, 2])), normal(2, 6, 2))
check(layer("nn.Identity", 1, a=2), normal(2))

OTHERS = each(normal(2, 3), normal(1, 3), normal(2, 1), normal(2, 2))
check(f("cosine_similarity"), normal(2, 3), OTHERS, each(0, 1, -1))
check(f("cosine_similarity"), normal(2, 3), each(normal(3), normal(4, 1, 3)), dim=-1)
check(f("cosine_similarity"), tensor([[0.0, 0.0], [0.1, 0.2]]), normal(2, 2), eps=each(1e-8, 9.0))
check(f("cosine_similarity"), normal(2, 0), normal(2, 0))
check(
    layer("nn.CosineSimilarity", dim=0),
    normal(2, 3, dtype="float64"),
    normal(2, 3, dtype="float64"),
)
ORDERS = each(2.0, 1, 3, 0.5, 0, -1, float("inf"), float("-inf"))
check(
    f("pairwise_distance"),
    each(normal(2, 3), normal(3)),
    normal(3),
    ORDERS,
    keepdim=each(False, True),
)
check(f("pairwise_distance"), x1=normal(2, 3), x2=normal(2, 3), eps=each(0.0, 0.5))
check(layer("nn.PairwiseDistance", 1, eps=0.1, keepdim=True), x1=normal(2, 3), x2=normal(2, 3))
check(lambda: [repr(nn.PairwiseDistance(1, 0.1, True)), repr(nn.CosineSimilarity())])

MODES = each("upscale_in_train", "downscale_in_infer", "other")
check(f("dropout"), normal(2, 3), each(1.0, 1.5), axis=each(None, 1), mode=MODES)
check(f("dropout"), normal(2, 3), 0.3, axis=each(None, [0]), training=False, mode=MODES)
check(f("dropout1d"), each(normal(2, 3), normal(2, 3, 2), normal(2)), each(0.0, 1.0, -1))
check(f("dropout2d"), each(normal(1, 2, 2, 2), normal(2, 2)), 1.0, data_format=each("NHWC", "NCL"))
check(f("dropout3d"), each(normal(1, 2, 1, 2, 2), normal(2)), 1.0, data_format=each("NDHWC", "NCL"))
check(f("alpha_dropout feature_alpha_dropout"), normal(2, 3), each(0.0, 1, 2.0), each(True, False))
check(f("feature_alpha_dropout"), normal(3))
DROPOUTS = each("nn.Dropout", "nn.Dropout3D", "nn.AlphaDropout", "nn.FeatureAlphaDropout")
check.using(training=False)(layer(DROPOUTS, 0.5), normal(1, 2, 1, 2, 2))
check(layer(DROPOUTS, 1.0), normal(1, 2, 1, 2, 2))
check(lambda name: repr(getattr(paddle.nn, name)()), each("Dropout", "Dropout3D", "AlphaDropout"))
