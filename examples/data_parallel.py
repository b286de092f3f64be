"""Fit a curve on several ranks, with a PyLayer in the model. Needs the `distributed` extra.

oarlock launch -n 2 examples/data_parallel.py
"""

import paddle
from paddle import distributed as dist
from paddle import nn


class Tanh(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        y = paddle.tanh(x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensor()
        return grad * (1 - y * y)


class Curve(nn.Layer):
    def __init__(self):
        super().__init__()
        self.hidden, self.out = nn.Linear(1, 16), nn.Linear(16, 1)

    def forward(self, x):
        return self.out(Tanh.apply(self.hidden(x)))


dist.init_parallel_env()
paddle.seed(0)
points = paddle.linspace(-3, 3, 256).unsqueeze(1)
data = paddle.io.TensorDataset([points, paddle.sin(points)])
sampler = paddle.io.DistributedBatchSampler(data, batch_size=32, shuffle=True)

model = paddle.DataParallel(Curve())
optimizer = paddle.optimizer.Adam(0.03, parameters=model.parameters())
for epoch in range(30):
    sampler.set_epoch(epoch)
    for x, y in paddle.io.DataLoader(data, batch_sampler=sampler):
        # This averages the ranks' gradients, with no `no_sync` around the PyLayer.
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
        optimizer.clear_grad()

# Each rank saw other batches, and all have the same weights.
with paddle.no_grad():
    error = nn.functional.mse_loss(model(points), paddle.sin(points))
print(f"mean squared error {float(error):.8f}")
