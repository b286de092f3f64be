"""Train an LSTM to recall the first token of padded sequences of several lengths.

oarlock run examples/sequences.py
"""

import paddle
from paddle import nn

TOKENS, LONGEST, PADDING = 5, 6, 0


class Recall(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(TOKENS, 16, padding_idx=PADDING)
        self.lstm = nn.LSTM(16, 32)
        self.head = nn.Linear(32, TOKENS)

    def forward(self, tokens, lengths):
        # Given the lengths, the last state is the one at each sequence's own end.
        _, (hidden, _) = self.lstm(self.embedding(tokens), sequence_length=lengths)
        return self.head(hidden[-1])


def batch(size):
    tokens = paddle.randint(1, TOKENS, [size, LONGEST])
    lengths = paddle.randint(2, LONGEST + 1, [size])
    is_padding = paddle.arange(LONGEST) >= lengths.unsqueeze(1)
    return tokens.masked_fill(is_padding, PADDING), lengths


paddle.seed(0)
model = Recall()
optimizer = paddle.optimizer.AdamW(
    0.02, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0)
)
for step in range(1, 81):
    tokens, lengths = batch(32)
    loss = nn.functional.cross_entropy(model(tokens, lengths), tokens[:, 0])
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    if step % 20 == 0:
        print(f"step {step}  loss {float(loss):.4f}")

model.eval()
tokens, lengths = batch(256)
with paddle.no_grad():
    accuracy = (model(tokens, lengths).argmax(axis=1) == tokens[:, 0]).astype("float32").mean()
print(f"accuracy {float(accuracy):.3f}")
