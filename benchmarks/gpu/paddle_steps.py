"""Oarlock's side. Each workload returns a step, which returns tensors to compare."""

import paddle

from benchmarks import networks, paddle_models, paddle_workloads, problems

paddle.set_device("gpu")

synchronize = paddle.device.synchronize
forget_peak_memory = paddle.device.reset_max_memory_allocated
peak_memory = paddle.device.max_memory_allocated


def to_numpy(tensor):
    return tensor.astype("float32").numpy()


def training(model, dtype):
    network, early_weight, x, labels = paddle_models.build(networks.Model(*model))
    network = paddle.jit.to_static(network, full_graph=True)
    optimizer = paddle.optimizer.Momentum(problems.LEARNING_RATE, parameters=network.parameters())
    scaler = paddle.amp.GradScaler(dtype == "float16", problems.LOSS_SCALE)

    def step():
        optimizer.clear_grad(set_to_zero=False)
        with paddle.amp.auto_cast(dtype=dtype):
            logits = network(x)
            loss = paddle.nn.functional.cross_entropy(logits, labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return [logits.detach(), loss.detach(), early_weight.grad]

    return step


def bottleneck(is_fused, batch, side, dtype):
    """Eager, since `to_static` would make units of the plain layers."""
    build = paddle_workloads.fused_bottleneck if is_fused else paddle_workloads.bottleneck
    return paddle.amp.auto_cast(dtype=dtype)(build(batch, side, dtype))
