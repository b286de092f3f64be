import numpy as np
from scipy.special import expit

from tests.ops.samples import Row, integers, real

GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}


def step(kind, x, h, c, weight, bias, projection):
    """One step of one sequence: the new states, the gates and the memory."""
    r = weight @ h + (0 if bias is None else bias)
    if kind == "gru":
        reset, update, _ = np.split(expit(x + r), 3)
        memory = np.split(r, 3)[2]
        new = np.tanh(np.split(x, 3)[2] + reset * memory)
        return update * h + (1 - update) * new, None, np.r_[reset, update, new], memory
    if kind != "lstm":
        return np.tanh(x + r) if kind == "tanh" else (x + r).clip(0), None, 0, 0
    (i, f, _, o), g = np.split(expit(x + r), 4), np.tanh(np.split(x + r, 4)[2])
    c = f * c + i * g
    h = o * np.tanh(c)
    return h if projection is None else h @ projection, c, np.r_[i, f, g, o], c


def recur(inputs, hidden, cell, weight, bias, projection, lengths, kind, reverse):
    steps, batch, width = inputs.shape
    outputs, gates = np.zeros((steps, *hidden.shape)), np.zeros(inputs.shape)
    memory = np.zeros((steps, batch, width // GATES[kind]))
    hidden, cells = hidden.copy(), [None] * batch if cell is None else cell.copy()
    for n in range(batch):
        for t in range(steps if lengths is None else lengths[n])[:: -1 if reverse else 1]:
            hidden[n], cells[n], gates[t, n], memory[t, n] = step(
                kind, inputs[t, n], hidden[n], cells[n], weight, bias, projection
            )
            outputs[t, n] = hidden[n]
    notes = (gates, memory) if GATES[kind] > 1 else (None, None)
    return outputs, hidden, None if cell is None else cells, *notes


def sample(kind, reverse, lengths=None, features=2, has_bias=True):
    width = 2 * GATES[kind]
    return (
        real(2, 3, width),
        real(3, features),
        real(3, 2) if kind == "lstm" else None,
        real(width, features) / 2,
        real(width) if has_bias else None,
        None if features == 2 else real(2, features),
        None if lengths is None else np.array(lengths),
        kind,
        reverse,
    )


SAMPLES = [
    sample("tanh", False, has_bias=False),
    sample("relu", True, [1, 2, 2]),
    sample("gru", True, [2, 0, 1]),
    sample("lstm", False, [1, 2, 0]),
    sample("lstm", True, [2, 1, 2], features=1),
]


def gradient_row(arguments):
    """The reference is a central difference of the outputs, weighted by their gradients."""
    _, hidden, cell, weight, _, projection, lengths, kind, reverse = arguments
    *results, gates, memory = recur(*arguments)
    seeds = [None if x is None else real(*x.shape) for x in results]

    def total(position, index, by):
        moved = list(arguments)
        moved[position] = moved[position].copy()
        moved[position][index] += by
        pairs = zip(recur(*moved), seeds, strict=False)
        return sum((x * seed).sum() for x, seed in pairs if seed is not None)

    def slopes(position, h=1e-3):
        if (x := arguments[position]) is None:
            return None
        weights = {h: 8, -h: -8, 2 * h: -1, -2 * h: 1}
        each = [
            sum(w * total(position, i, by) for by, w in weights.items())
            for i in np.ndindex(x.shape)
        ]
        return np.reshape(each, x.shape) / (12 * h)

    saved = results[0], gates, memory, hidden, cell, weight, projection, lengths
    return Row(
        "recur_grad", lambda *_: tuple(map(slopes, range(6))), (*saved, *seeds, kind, reverse)
    )


def gather_tree(ids, parents):
    paths = ids.copy()
    for n, k in np.ndindex(ids.shape[1:]):
        beam = k
        for t in reversed(range(len(ids))):
            paths[t, n, k], beam = ids[t, n, beam], parents[t, n, beam]
    return paths


ROWS = [
    Row("recur", recur, *SAMPLES, derivatives=2, slack=2),
    gradient_row(SAMPLES[2]),
    gradient_row(SAMPLES[4]),
    Row("gather_tree", gather_tree, (integers(0, 9, 4, 2, 3), integers(0, 3, 4, 2, 3))),
]
