"""On every rank: DataParallel's gradients against the mean of all ranks' own, worked out here."""

import copy
import warnings

import numpy as np
import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.autograd import PyLayer
from paddle.distributed import fleet
from paddle.distributed.fleet.utils import recompute, recompute_sequential
from paddle.distributed.fleet.utils.hybrid_parallel_util import fused_allreduce_gradients
from paddle.incubate.operators.resnet_unit import ResNetUnit
from scenarios import run_all

warnings.simplefilter("error")
dist.init_parallel_env()
RANK, RANKS = dist.get_rank(), dist.get_world_size()


def batch(rank, step, shape=(3, 4)):
    return paddle.to_tensor(np.random.default_rng([rank, step]).normal(size=shape), "float32")


class Net(nn.Layer):
    def __init__(self, route):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(4, 4) for _ in range(3))
        self.route = route

    def forward(self, x, rank, step):
        return self.route(self, x, rank, step)


def one_backward(model, rank, step):
    model(batch(rank, step), rank, step).square().mean().backward()


def compare(build, work=one_backward, wrap=paddle.DataParallel, reference_work=None, steps=3):
    """`work(model, rank, step)` leaves one rank's gradients. Tiny buckets make for many guesses."""
    paddle.seed(RANK)
    inner = build()
    model = wrap(inner, comm_buffer_size=1e-4, last_comm_buffer_size=1e-5)
    optimizer = paddle.optimizer.Adam(0.05, parameters=model.parameters())
    for step in range(steps):
        own = []
        for rank in range(RANKS):
            alone = build()
            alone.set_state_dict(inner.state_dict())
            (reference_work or work)(alone, rank, step)
            own.append([parameter.grad for parameter in alone.parameters()])
        work(model, RANK, step)
        for (name, parameter), *grads in zip(inner.named_parameters(), *own, strict=True):
            if all(grad is None for grad in grads):
                assert parameter.grad is None, name
            else:
                mean = sum(grad.numpy() for grad in grads if grad is not None) / RANKS
                np.testing.assert_allclose(parameter.grad, mean, 1e-4, 1e-5, err_msg=name)
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
        require_identical(inner)


def require_identical(model):
    replicas = []
    dist.all_gather_object(
        replicas, [p.numpy().tobytes() for p in model.parameters() if p.trainable]
    )
    assert all(replica == replicas[0] for replica in replicas)


def routed(route, **options):
    compare(lambda: Net(route), **options)


def plain(net, x, *_):
    return net.c(net.b(net.a(x)).tanh())


class Tanh(PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(y := x.tanh())
        return y

    @staticmethod
    def backward(ctx, grad):
        return grad * (1 - ctx.saved_tensor()[0].square())


class Scale(PyLayer):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return x * weight

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensor()
        return grad * weight, (grad * x).sum(0)


class ScaleByHand(PyLayer):
    """The engine never hears of this weight's gradient."""

    @staticmethod
    def forward(ctx, x, layer):
        ctx.x, ctx.weight = x, layer.bias
        return x * layer.bias

    @staticmethod
    def backward(ctx, grad):
        share = (grad * ctx.x).sum(0)
        if ctx.weight.grad is None:
            ctx.weight.grad = share
        else:
            ctx.weight.grad.add_(share)
        return grad * ctx.weight


class Nested(PyLayer):
    @staticmethod
    def forward(ctx, x, layer):
        ctx.x, ctx.layer = x.detach(), layer
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        ctx.x.stop_gradient = False
        with paddle.enable_grad():
            ctx.layer(ctx.x).backward(grad)
        return ctx.x.grad


def check_py_layers_anywhere():
    def route(net, x, *_):
        x.stop_gradient = False
        return Tanh.apply(net.c(net.b(Tanh.apply(net.a(Tanh.apply(x))))))

    routed(route)


def check_py_layer_that_owns_a_weight():
    routed(lambda net, x, *_: net.c(Scale.apply(net.a(x), net.b.bias)) + net.b(x))
    routed(lambda net, x, *_: net.c(ScaleByHand.apply(net.a(x), net.c)) + x)


def check_nested_backward():
    routed(lambda net, x, *_: net.c(Nested.apply(net.a(x), net.b)))
    # The last layer's gradient looks final, and the nested pass then adds to it.
    routed(lambda net, x, *_: net.c(net.b(Nested.apply(net.a(x), net.c))))


def check_nested_backward_on_some_ranks_and_steps():
    def route(net, x, rank, step):
        x = net.a(x)
        return net.c(net.b(Nested.apply(x, net.c) if (rank + step) % 2 else x))

    routed(route, steps=4)


def check_recompute_of_one_block_twice():
    routed(lambda net, x, *_: net.c(recompute(net.b, recompute(net.b, net.a(x)).tanh())))
    routed(lambda net, x, *_: recompute_sequential({"segments": 2}, [net.a, net.b, net.c], x))


def check_tied_weights():
    def build():
        net = Net(plain)
        net.c.weight = net.a.weight
        return net

    compare(build)


def check_branches_that_some_ranks_or_none_take():
    def some(net, x, rank, step):
        return net.a(net.b(x) if rank == step % RANKS else x)

    for find in (False, True):
        routed(
            some,
            wrap=lambda *a, find=find, **k: paddle.DataParallel(
                *a, **k, find_unused_parameters=find
            ),
        )


def check_a_rank_that_uses_no_parameter():
    routed(lambda net, x, rank, step: plain(net, x) if rank else x * 2)


def check_accumulation():
    def work(model, rank, step):
        for part in range(3):
            one_backward(model, rank, 3 * step + part)

    def work_quietly(model, rank, step):
        with model.no_sync():
            one_backward(model, rank, 3 * step)
            one_backward(model, rank, 3 * step + 1)
        one_backward(model, rank, 3 * step + 2)

    routed(plain, work=work)
    routed(plain, work=work_quietly, reference_work=work)


def check_no_sync_leaves_each_rank_its_own():
    model = paddle.DataParallel(nn.Linear(4, 1))
    with model.no_sync():
        output = model(paddle.full([1, 4], RANK))
    output.backward()
    assert model.parameters()[0].grad.flatten().tolist() == [RANK] * 4


def check_two_forwards_and_then_two_backwards():
    def work(model, rank, step):
        for output in [model(batch(rank, step + part), rank, step) for part in (0, 9)]:
            output.square().mean().backward()

    routed(plain, work=work)
    routed(plain, work=lambda model, rank, step: work(model.forward, rank, step), steps=1)


def check_parameters_frozen_between_forward_and_backward():
    def work(model, rank, step):
        output = model(batch(rank, step), rank, step)
        model.parameters()[0].stop_gradient = True
        output.square().mean().backward()
        model.parameters()[0].stop_gradient = False

    routed(plain, work=work, steps=1)


def check_gradient_penalty():
    def work(model, rank, step):
        x = batch(rank, step)
        x.stop_gradient = False
        (slope,) = paddle.grad(output := model(x, rank, step), x, create_graph=True)
        if step % 2:
            (output.mean() + slope.square().mean()).backward()
        else:  # The second pass does not go through the model's output.
            output.mean().backward(retain_graph=True)
            slope.square().mean().backward()

    routed(plain, work=work)


def check_documented_recipe():
    def work(model, rank, step):
        with model.no_sync():
            one_backward(model, rank, step)
        fused_allreduce_gradients(list(model.parameters()), None)

    routed(lambda net, x, *_: net.c(Tanh.apply(net.a(x))), work=work, reference_work=one_backward)


class Residual(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = ResNetUnit(4, 4, 3)
        self.second = ResNetUnit(4, 4, 1, fuse_add=True)
        self.head = nn.Conv2D(4, 2, 3, data_format="NHWC")

    def forward(self, x):
        x = self.head(self.second(self.first(x), x))
        return x * 2 if x.mean() > 0 else x


def image_step(model, rank, step):
    model(batch(rank, step, (2, 4, 4, 4))).square().mean().backward()


def check_resnet_unit():
    compare(Residual, image_step, steps=2)


def check_to_static_inside_and_outside():
    def inside(model, **options):
        return paddle.DataParallel(paddle.jit.to_static(model, full_graph=True), **options)

    def outside(model, **options):
        return paddle.jit.to_static(paddle.DataParallel(model, **options), full_graph=True)

    for wrap in (inside, outside):
        compare(Residual, image_step, wrap, steps=2)


def check_wrapper_called_by_a_converted_function_or_through_forward():
    def converted(net, **options):
        model = paddle.DataParallel(net, **options)
        return paddle.jit.to_static(Caller(model), full_graph=True)

    class Caller(nn.Layer):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def forward(self, x):
            return self.model(x)

    compare(Residual, image_step, converted, steps=2)
    routed(plain, work=lambda model, rank, step: one_backward(model.forward, rank, step))


def check_one_rank_may_use_the_inner_model_alone():
    model = paddle.DataParallel(layer := nn.Linear(4, 1), dist.init_parallel_env())
    model(paddle.ones([1, 4])).backward()
    paddle.optimizer.Momentum(parameters=model.parameters()).step()
    if RANK == 0:
        layer(paddle.ones([1, 4])).backward()
    np.testing.assert_allclose(layer.bias.grad, [1 if RANK else 2], 1e-6)


def check_two_models_in_one_backward():
    def wrap(net, **options):
        parts = [paddle.DataParallel(layer, **options) for layer in (net.a, net.b, net.c)]
        order = parts[RANK % 3 :] + parts[: RANK % 3]
        net.route = lambda _, x, *__: sum(part(x) for part in order)
        return net

    routed(lambda net, x, *_: net.a(x) + net.b(x) + net.c(x), wrap=wrap)


def check_fleet():
    strategy = fleet.DistributedStrategy()
    strategy.find_unused_parameters = True
    fleet.init(is_collective=True, strategy=strategy)
    assert (fleet.worker_index(), fleet.worker_num()) == (RANK, RANKS)
    routed(plain, wrap=lambda model, **_: fleet.distributed_model(model))


def check_a_copy_and_a_thawed_parameter_are_averaged_too():
    layer = nn.Linear(4, 1)
    layer.weight.stop_gradient = True
    model = paddle.DataParallel(layer)
    layer.weight.stop_gradient = False
    twin, evaluated = copy.deepcopy(model), copy.deepcopy(model)
    evaluated.eval()
    if RANK == 0:
        evaluated(paddle.ones([1, 4]))
    for each in (model, twin, evaluated):
        each(paddle.full([1, 4], RANK)).backward()
        held = each.parameters()[0].grad
        each(paddle.full([1, 4], RANK)).backward()
        np.testing.assert_allclose(held, np.full((4, 1), RANKS - 1), 1e-6)


def check_half_precision_is_summed_in_single():
    layer = nn.Linear(1, 1, nn.initializer.Constant(0.5))
    model = paddle.DataParallel(layer.to(dtype="float16"))
    model(paddle.full([1, 1], 60000, "float16")).backward()
    assert model.parameters()[0].grad.item() == 60000


def check_buckets_leave_before_backward_ends():
    """The first layer's hook runs last, and sees how many collectives have begun by then."""
    for convert in (lambda net: net, paddle.jit.to_static):
        model = paddle.DataParallel(convert(Net(plain)), None, 1e-4, 1e-5)
        x, begun = batch(RANK, 0), []
        x.stop_gradient = False
        channel = model._synchronizer.channel()
        model._layers.a.weight.register_hook(lambda _, c=channel, b=begun: b.append(c.collectives))
        model(x, RANK, 0).sum().backward()
        assert begun[0] > 0


def check_sync_batch_norm_is_batch_norm_of_all_batches():
    for convert in (lambda net: net, lambda net: paddle.jit.to_static(net, full_graph=True)):
        paddle.seed(0)
        whole = nn.Sequential(nn.Conv2D(2, 3, 1), nn.BatchNorm2D(3), nn.Tanh(), nn.BatchNorm2D(3))
        shared = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole))
        # Rank 0 has no samples at all.
        parts = [batch(rank, 0, (rank, 2, 3, 3)) + 30 for rank in range(RANKS)]
        weights = [batch(rank, 1, (rank, 3, 3, 3)) for rank in range(RANKS)]
        expected = whole(paddle.concat(parts))
        (expected * paddle.concat(weights)).sum().backward()
        output = paddle.DataParallel(convert(shared))(parts[RANK])
        (output * weights[RANK] * RANKS).sum().backward()
        start = sum(range(RANK))
        np.testing.assert_allclose(output, expected[start : start + RANK], atol=2e-4)
        for ours, theirs in zip(shared.parameters(), whole.parameters(), strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5)
            if ours.trainable:
                np.testing.assert_allclose(ours.grad, theirs.grad, 1e-3, 3e-3)


def check_different_models_are_refused():
    try:
        paddle.DataParallel(nn.Linear(4, 5 if RANK == 1 else 4))
    except ValueError as error:
        assert "float32[4, 4] on rank 0, and weight as float32[4, 5] on rank 1" in str(error)
    else:
        raise AssertionError("no error")


run_all(globals())
