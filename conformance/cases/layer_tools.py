"""Layer's methods, containers, initializers, reparametrizations and gradient clipping."""

import numpy as np

from conformance.language import check, each, layer, normal
from conformance.subject import nn, paddle

eager = check.using(static=False, gradients=False)


def small_model():
    model = nn.Sequential(nn.Linear(3, 4), nn.Sequential(nn.Tanh(), nn.Linear(4, 2)))
    model[1].register_buffer("kept", paddle.ones([2]))
    model[1].register_buffer("scratch", paddle.zeros([1]), persistent=False)
    return model


MODEL = layer(small_model)
eager(lambda m: [name for name, _ in m.named_modules(prefix="net")], MODEL)
eager(lambda m: [module._get_name() for module in m.modules()], MODEL)
eager(lambda m: (len(m.parameters(recurse=False)), len(m[1].buffers(recurse=False))), MODEL)
NAMES = each("0.weight", "1.kept", "1.1", "1.none", "2.bias")
eager(lambda m, name: m.get_parameter(name), MODEL, NAMES)
eager(lambda m, name: m.get_buffer(name), MODEL, NAMES)
eager(lambda m, name: repr(m.get_submodule(name)), MODEL, NAMES)
eager(lambda m: (m.set_submodule("1.0", module=nn.ReLU()), repr(m)), MODEL)
eager(lambda m: (m.add_module("a", nn.ReLU()), m.register_module("b", None), [*m._modules]), MODEL)
eager(lambda m: (m.register_parameter("p", m[0].bias), list(m.state_dict())), MODEL)
eager(lambda m: (m.to_static_state_dict(), sorted(m[1]._non_persistent_buffers_set)), MODEL)
eager(lambda m: [(k, v.stop_gradient) for k, v in m.state_dict(prefix="a.").items()], MODEL)
eager(lambda m: [(k, v.stop_gradient) for k, v in m.state_dict({}, "b.", True).items()], MODEL)
eager(lambda m: list(m.state_dict(None, True, "c.")), MODEL)
eager(lambda m: m._helper.get_default_dtype(), MODEL)
eager(lambda m, name: getattr(m, name)(), MODEL, each("backward", "get_extra_state"))
eager(lambda name: getattr(small_model(), name)()[0].bias, each("half", "float16", "bfloat16"))
eager(lambda: small_model().type("float64")[1].kept)
eager(lambda: (nn.Module is nn.Layer, nn.ModuleList is nn.LayerList, nn.ModuleDict is nn.LayerDict))


def replaced_modules(model):
    model._modules = {"last": model[1], "first": model[0]}
    return list(model.state_dict()), model.first.bias


class BuiltLate(nn.Layer):
    def _build_once(self, x):
        ones = nn.initializer.Constant(len(self.parameters()) + 1.5)
        self.weight = self.create_parameter(x.shape[-1:], default_initializer=ones)

    def forward(self, x):
        return x * self.weight


def called_twice(x):
    made = BuiltLate()
    return made(made(x))


def parameter_dict(model, as_pairs):
    named = {"b": model[0].weight, "a": model[0].bias}
    held = nn.ParameterDict(list(named.items()) if as_pairs else named)
    held["c"] = model[1][1].bias
    held.update({"b": model[1][1].weight})
    return len(held), list(held), "a" in held, held["b"], held.c, held.state_dict()


eager(lambda: replaced_modules(small_model()))
eager(called_twice, normal(2, 3))
eager(parameter_dict, MODEL, each(False, True))
eager(lambda x: nn.ParameterDict().__setitem__("a", x), normal(2))


def edited(kind, edit):
    held = getattr(nn, kind)()
    held.extend([nn.ReLU(), nn.Tanh(), nn.Sigmoid()])
    edit(held)
    return repr(held), len(held)


def hooked(model, x):
    model.register_forward_pre_hook(lambda _, inputs: inputs[0] * 2)
    model.register_forward_hook(lambda _, inputs, out: out + 1)
    model.register_forward_post_hook(lambda _, inputs, out: out * 3, prepend=True)
    model.register_forward_post_hook(lambda _, inputs, out: out * 0).remove()
    return model(x)


LISTS = each("Sequential", "LayerList")
eager(edited, LISTS, lambda held: held.insert(1, nn.Identity()))
eager(edited, LISTS, lambda held: held.append(held[1:]))
eager(edited, LISTS, lambda held: held.__setitem__(0, held[-1]))
eager(edited, LISTS, lambda held: held.__delitem__(1))
eager(edited, LISTS, lambda held: held[3])
eager(edited, "ModuleList", lambda held: held.pop(slice(0, 2)))
eager(lambda m: repr(nn.LayerDict({"b": m[0], "a": m[1]})), MODEL)
eager(lambda m: nn.ParameterList(m.parameters()).state_dict(), MODEL)
eager(lambda m: m.astype(), MODEL)
check.using(static=False)(hooked, MODEL, normal(2, 3))


def filled(name, shape, *arguments):
    initializer = getattr(nn.initializer, name)(*arguments)
    return paddle.create_parameter(shape, "float32", default_initializer=initializer)


def filled_in_place(name, x, *arguments):
    return getattr(nn.init, name)(x, *arguments)


def orthogonal(shape):
    matrix = filled("Orthogonal", shape, 2.0).flatten(1)
    return paddle.matmul(matrix, matrix, shape[0] > matrix.shape[1], shape[0] <= matrix.shape[1])


def with_global_initializers(bias):
    nn.initializer.set_global_initializer(nn.initializer.Constant(2), bias and bias(3))
    try:
        own = paddle.ParamAttr(initializer=nn.initializer.Constant(5))
        layers = nn.Linear(1, 2), nn.Conv1D(1, 1, 1, weight_attr=own), nn.BatchNorm2D(1)
        return [made.state_dict() for made in (*layers, nn.GroupNorm(1, 1))]
    finally:
        nn.initializer.set_global_initializer(None)


def lazily():
    with paddle.LazyGuard():
        made = nn.Conv2D(1, 2, 1, weight_attr=nn.initializer.Constant(2))
    before = made.weight._is_initialized(), list(made.weight.shape)
    for parameter in made.parameters():
        parameter.initialize()
    return before, made.weight._is_initialized(), made(paddle.ones([1, 1, 2, 2]))


eager(filled, "Dirac", each([4, 3, 3], [6, 2, 2, 3], [2, 2, 1, 3, 4], [3, 3]), each(1, 2, 4, 0))
eager(filled, "Bilinear", each([2, 1, 1, 1], [1, 1, 2, 3], [2, 2]))
eager(filled, "ConstantInitializer", [2], 1.5)
eager(filled, "NumpyArrayInitializer", [2], np.array([1, 2], "float32"))
eager(filled, "Orthogonal", [3])
eager(orthogonal, each([3, 5], [5, 3], [4, 2, 3]))
eager(filled_in_place, each("zeros_", "ones_", "eye_", "dirac_"), normal(2, 3, grad=False))
eager(filled_in_place, each("constant_", "dirac_"), normal(4, 2, 3, grad=False), 2)
eager(lambda: with_global_initializers(None))
eager(lambda: with_global_initializers(nn.initializer.Constant))
eager(lazily)


def weight_normed(dim):
    return nn.utils.weight_norm(nn.Conv1D(2, 3, 2), dim=dim)


def spectral_normed(kind, *options):
    made = nn.Linear(4, 3) if kind == "Linear" else getattr(nn, kind)(2, 3, 2)
    return nn.utils.spectral_norm(made, "weight", *options)


def there_and_back(made, dim):
    lengths = nn.utils.weight_norm(made, dim=dim).weight_g
    return lengths, made.weight, nn.utils.remove_weight_norm(made).state_dict()


SIGNALS = normal(2, 2, 4)
check(layer(weight_normed, each(0, 1, 2, -1, -2, None, 3)), SIGNALS)
eager(
    lambda dim: there_and_back(nn.Linear(2, 3, nn.initializer.Constant(2)), dim), each(0, 1, None)
)
eager(lambda: nn.utils.weight_norm(weight_normed(0)))
eager(lambda: nn.utils.remove_weight_norm(nn.Linear(1, 1)))
for training in (False, True):
    KINDS = each("Linear", "Conv1D", "Conv1DTranspose")
    check.using(training=training)(layer(spectral_normed, KINDS, each(1, 3, 0)), SIGNALS)
check(layer(spectral_normed, "Conv1D", 2, 1e-12, 2), SIGNALS)

eager(lambda m: nn.utils.parameters_to_vector(m.parameters()), layer("nn.Conv2D", 2, 3, 2))
VECTORS = each(normal(26), normal(30), normal(25), normal(2, 13))
eager(lambda m, vector: nn.utils.vector_to_parameters(vector, m.parameters()), MODEL, VECTORS)


def clipped(model, x, name, *arguments):
    model(x).square().sum().backward()
    result = getattr(nn.utils, name)(model.parameters(), *arguments)
    return result, [parameter.grad for parameter in model.parameters()]


def stepped(model, x, name, *arguments):
    model[0].bias.need_clip = False
    clip = getattr(nn, name)(*arguments)
    optimizer = paddle.optimizer.SGD(1.0, model.parameters(), grad_clip=clip)
    model(x).square().sum().backward()
    optimizer.step()


BATCH = normal(5, 3, grad=False)
eager(clipped, MODEL, BATCH, "clip_grad_norm_", each(0.5, 1e3), each(2, 1, 0, float("inf"), 3))
eager(clipped, MODEL, BATCH, "clip_grad_value_", each(0.5, 0))
eager(lambda m: nn.utils.clip_grad_norm_(m.parameters(), 1), MODEL)
eager(lambda m, x: clipped(m, x / 0, "clip_grad_norm_", 1, 2, True), MODEL, BATCH)
CLIPS = each("ClipGradByValue", "ClipGradByNorm", "ClipGradByGlobalNorm")
eager(stepped, MODEL, BATCH, CLIPS, each(0.5, 1e3))
eager(stepped, MODEL, BATCH, "ClipGradByValue", 0.5, -0.1)
