"""Names that Paddle has beside its `__all__` lists, and members that programs seldom use."""

from conformance.language import check, each, layer, normal, tensor
from conformance.subject import paddle

check(layer("nn.HuberLoss", delta=each(1.0, 0.3)), normal(4, 3), normal(4, 3))
check("nn.functional.pdist", normal(4, 3), p=each(1.0, 2.0))
check.using(gradients=False)("nn.functional.diag_embed", normal(2, 3), each(0, 1))
check.using(static=False)("Tensor.pin_memory", normal(2))
check(lambda x: (x.layout, str(x.type)), normal(2))

BOUND = each(tensor(2), tensor([-2]), tensor(0), tensor(9, dtype="int32"))
check(lambda x, t: (x[:t], x[t:], x[:, t:-1]), normal(4, 5), BOUND)
check(lambda t: (paddle.arange(t, dtype="int64"), paddle.arange(t, 10, 3, "int64")), BOUND)


def step_by_hand(name, model, x):
    clip = paddle.nn.ClipGradByGlobalNorm(2.0)
    options = {"parameters": model.parameters(), "weight_decay": 0.1, "grad_clip": clip}
    optimizer = getattr(paddle.optimizer, name)(0.1, **options)
    for _ in range(3):
        (loss := model(x).square().mean()).backward()
        pairs = optimizer.backward(loss)
        with paddle.no_grad():
            optimizer.apply_gradients([(weight, gradient * 3) for weight, gradient in pairs])
        optimizer.clear_grad()
    return len(pairs)


program = check.using(gradients=False, static=False)
program(step_by_hand, each("SGD", "Momentum", "Adam"), layer("nn.Linear", 3, 2), normal(4, 3))


def replace_item(value):
    parameters = paddle.nn.ParameterList([paddle.create_parameter([2, 2], "float32")])
    parameters[0].sum().backward()
    parameters.clear_gradients(False)
    parameters[0] = value
    parameters[0].square().sum().backward()
    return parameters[0].numpy(), parameters[0].grad, parameters[0].is_leaf


def shared_buffers(x):
    others = [x, x[1], x.reshape([-1]), x.detach(), x.clone(), x + 1]
    return [x[0]._is_shared_buffer_with(other) for other in others]


def ask_about_gpus():
    cuda = paddle.cuda
    with cuda.device("cpu"):
        cuda.manual_seed_all(1)
    return cuda.is_available(), cuda.is_initialized(), cuda.device_count(), cuda.current_device()


program(replace_item, each(normal(2, 2, grad=False), normal(2, 3, grad=False)))
program(shared_buffers, normal(2, 3, grad=False))
program(ask_about_gpus)
program("Tensor.bernoulli_", normal(2, 3, grad=False), tensor([[-0.5], [1.5]], grad=False))
program("linalg.eigvals", each(*(normal(2, n, n, dtype="float64") for n in (2, 3, 4, 6))))
