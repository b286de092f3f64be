"""Train a compiled convolutional classifier to tell rows of stripes from columns.

oarlock run examples/classifier.py
"""

import numpy as np
import paddle
from paddle import nn


class Stripes(paddle.io.Dataset):
    def __init__(self, count, seed):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(count, 1, 12, 1)) + rng.normal(0, 0.5, (count, 1, 12, 12))
        self.images, self.labels = rows.astype("float32"), rng.integers(0, 2, count)

    def __getitem__(self, index):
        image, label = self.images[index], self.labels[index]
        return image.transpose(0, 2, 1) if label else image, label

    def __len__(self):
        return len(self.labels)


paddle.seed(0)
model = nn.Sequential(
    nn.Conv2D(1, 8, 3),
    nn.BatchNorm2D(8),
    nn.ReLU(),
    nn.AdaptiveAvgPool2D(1),
    nn.Flatten(),
    nn.Linear(8, 2),
)
# Without this line, the same program runs op by op.
model = paddle.jit.to_static(model)
optimizer = paddle.optimizer.Adam(0.02, parameters=model.parameters())

loader = paddle.io.DataLoader(Stripes(512, seed=0), batch_size=32, shuffle=True)
for epoch in range(1, 4):
    for images, labels in loader:
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    print(f"epoch {epoch}  loss {float(loss):.4f}")

model.eval()
images, labels = next(iter(paddle.io.DataLoader(Stripes(256, seed=1), batch_size=256)))
with paddle.no_grad():
    accuracy = (model(images).argmax(axis=1) == labels).astype("float32").mean()
print(f"held-out accuracy {float(accuracy):.3f}")
