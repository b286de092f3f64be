"""Tiny models of the kinds that people deploy. Runs under real Paddle."""

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.static import InputSpec


def block(inputs, outputs, stride=1):
    return nn.Sequential(
        nn.Conv2D(inputs, outputs, 3, stride, 1), nn.BatchNorm2D(outputs), nn.ReLU()
    )


class Classifier(nn.Layer):
    """Has a second method, a buffer and a frozen parameter."""

    def __init__(self):
        super().__init__()
        self.stem, self.body = block(3, 4, 2), block(4, 4)
        self.dropout, self.linear = nn.Dropout(0.3), nn.Linear(4, 2)
        self.register_buffer("offset", paddle.to_tensor([0.5, -1.0]))
        self.stem[0].weight.stop_gradient = True

    @paddle.jit.to_static(
        input_spec=[InputSpec([None, 3, None, None], name="image")], full_graph=True
    )
    def forward(self, image):
        x = self.stem(image)
        features = F.adaptive_avg_pool2d(x + self.body(x), 1).flatten(1)
        return self.linear(self.dropout(features)) + self.offset

    @paddle.jit.to_static(input_spec=[InputSpec([None, 4], name="features")], full_graph=True)
    def head(self, features):
        return self.linear(features)


class Segmenter(nn.Layer):
    def __init__(self):
        super().__init__()
        self.down, self.context, self.classes = block(3, 4, 2), block(4, 4), nn.Conv2D(8, 3, 1)

    def forward(self, image):
        x = self.down(image)
        pooled = F.adaptive_avg_pool2d(x, 2)
        pooled.stop_gradient = True
        context = self.context(pooled)
        context = F.interpolate(context, paddle.shape(x)[2:], mode="bilinear", align_corners=True)
        logits = self.classes(paddle.concat([x, context], 1))
        logits = F.interpolate(logits, paddle.shape(image)[2:], mode="bilinear")
        return logits, logits.argmax(1, dtype="int32")


class Encoder(nn.Layer):
    def __init__(self, words=10, width=8, heads=2, depth=1):
        super().__init__()
        self.words, self.positions = nn.Embedding(words, width), nn.Embedding(64, width)
        layer = nn.TransformerEncoderLayer(width, heads, 2 * width, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, depth)

    def forward(self, tokens):
        mask = (tokens == 0).astype("float32").unsqueeze([1, 2]) * -1e4
        x = self.words(tokens) + self.positions(paddle.arange(tokens.shape[1]))
        return self.encoder(x, mask)


class TextRecogniser(nn.Layer):
    """A CRNN: convolutions, then a bidirectional LSTM along the picture's width."""

    def __init__(self, height=4, channels=4, hidden=3, letters=5):
        super().__init__()
        self.features = nn.Sequential(block(3, channels), nn.MaxPool2D((height, 2)))
        self.lstm = nn.LSTM(channels, hidden, 2, direction="bidirect")
        self.letters = nn.Linear(2 * hidden, letters)

    def forward(self, image):
        columns = self.features(image).squeeze(2).transpose([0, 2, 1])
        return F.softmax(self.letters(self.lstm(columns)[0]))


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(4, 3, 2, time_major=True)
        self.plain = nn.SimpleRNN(4, 3, activation="relu")
        self.lstm = nn.LSTM(4, 3, direction="bidirect")

    def forward(self, x):
        lengths = paddle.arange(x.shape[0]) % x.shape[1] + 1
        return self.gru(x), self.plain(x), self.lstm(x, sequence_length=lengths)


class Branching(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        y = self.linear(x) if x.shape[0] > 2 else x * 2
        if y.mean() > x.mean():
            y = y.tanh()
        else:
            y[:, 0] = 1
        while y.abs().sum() < 100:
            y = y * 2 if y.max() > 3 else y * 3
        return y


class Stepping(nn.Layer):
    """Loops that fill tensor arrays, and write to variables from outside."""

    def __init__(self):
        super().__init__()
        self.rnn = nn.RNN(nn.GRUCell(4, 3))

    def forward(self, x):
        steps = []
        for step in range(x.shape[1]):
            steps.append(x[:, step] * 2)
        return self.rnn(x), paddle.stack(steps), paddle.concat(steps, 1) + steps[-1].sum()


class Offset(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("offset", paddle.zeros([1]))

    def forward(self, x):
        return x + self.offset


class Trimming(nn.Layer):
    """Data decides the bound of a slice."""

    def forward(self, x):
        return x[: (x[:, 0] > 0).sum() + 1]


IMAGE = InputSpec([None, 3, None, None], name="image")
ROWS, SEQUENCES = InputSpec([None, 4], name="x"), InputSpec([None, None, 4], name="x")
TOKENS = InputSpec([None, None], "int64", "tokens")

LAYERS = {
    "classifier": (Classifier, IMAGE),
    "segmenter": (Segmenter, IMAGE),
    "encoder": (Encoder, TOKENS),
    "text_recogniser": (TextRecogniser, InputSpec([None, 3, 4, None], name="image")),
    "recurrent": (Recurrent, SEQUENCES),
    "branching": (Branching, ROWS),
    "stepping": (Stepping, SEQUENCES),
    "trimming": (Trimming, ROWS),
    "offset": (Offset, ROWS),
}
