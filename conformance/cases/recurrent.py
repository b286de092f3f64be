"""Recurrent cells and layers, and decoding."""

from conformance.language import check, each, integers, layer, normal, tensor
from conformance.subject import F, nn, paddle

X, LENGTHS = normal(3, 3, 2), each(None, tensor([3, 1, 2]))
STATE, PAIR = normal(3, 4), (normal(3, 4), normal(3, 4))
SINGLE = each("nn.SimpleRNNCell", "nn.GRUCell")

check(layer(SINGLE, 2, 4, bias_hh_attr=each(None, False)), normal(3, 2), each(None, STATE))
check(
    layer(each(SINGLE, "nn.LSTMCell"), 2, each(4, 0), weight_ih_attr=False), normal(3, each(2, 3))
)
check(layer("nn.SimpleRNNCell", 2, 4, each("relu", "gelu")), normal(3, 2), STATE)
check(layer("nn.LSTMCell", 2, 4), normal(3, 2), each(None, PAIR))
check(layer("nn.LSTMCell", 2, 4, proj_size=each(2, 4, -1)), normal(3, 2), (normal(3, 2), STATE))

for cell, states in ((SINGLE, STATE), ("nn.LSTMCell", PAIR)):
    unrolled = layer("nn.RNN", layer(cell, 2, 4), each(False, True), each(False, True))
    check(unrolled, X, None, LENGTHS)
    check(layer("nn.RNN", layer(cell, 2, 4)), X, states, LENGTHS)
BOTH_WAYS = layer(
    "nn.BiRNN", layer("nn.GRUCell", 2, 4), layer("nn.GRUCell", 2, 4), each(False, True)
)
check(BOTH_WAYS, X, each(None, PAIR, (STATE,)), LENGTHS)
check(layer("nn.BiRNN", layer("nn.GRUCell", 2, 4), layer("nn.GRUCell", 3, 4)), X)

STACKS = each("nn.SimpleRNN", "nn.GRU", "nn.LSTM")
WAYS = each("forward", "bidirect")
check(layer(STACKS, 2, 4, each(1, 2), WAYS, each(False, True)), X, sequence_length=LENGTHS)


def from_given_states(model, x, states, lengths):
    # With lengths and initial states, the gradients of Paddle's fused reverse direction differ
    # from those of its own cells. This selects the cells, whose padded outputs are not zero.
    model.could_use_cudnn = False
    outputs, states = model(x, states, lengths)
    return outputs * F.sequence_mask(lengths, 3, "float32").unsqueeze(2), states


STATES = normal(4, 3, 4)
for stack, states in ((each("nn.SimpleRNN", "nn.GRU"), STATES), ("nn.LSTM", (STATES, STATES))):
    check(layer(stack, 2, 4, 2, "bidirectional"), X, states)
    check(layer(stack, 2, 4, 4), X, states, tensor([3, 1, 2]))
TWO_WAY_LSTM = layer("nn.LSTM", 2, 4, 2, "bidirectional")
check(from_given_states, TWO_WAY_LSTM, X, (STATES, STATES), tensor([3, 1, 2]))
check(layer("nn.SimpleRNN", 2, 4, activation=each("relu", "gelu")), X)
check(layer("nn.LSTM", 2, 4, 2, WAYS, proj_size=3), normal(3, 2, 2))
check(layer("nn.LSTM", 2, 4, proj_size=3), X, (normal(1, 3, 3), normal(1, 3, 4)))
check(layer("nn.GRU", 2, 4, direction="backward"), X)
check(layer("nn.LSTM", 2, 4), each(normal(3, 2), normal(1, 1, 2)))
check.using(training=False)(layer(STACKS, 2, 4, 2, dropout=0.5), X)
eager = check.using(static=False)
eager(lambda name: repr(getattr(nn, name)(2, 4, 2, dropout=0.1)), each("SimpleRNN", "GRU", "LSTM"))
eager(lambda: [(k, v.shape) for k, v in nn.GRU(2, 4, 2, bias_ih_attr=False).state_dict().items()])
eager(lambda: [name for name, _ in nn.LSTM(2, 4, 2, "bidirect").named_parameters()])


class Accumulator(nn.RNNCellBase):
    """A cell with nested inputs, outputs and states, and an option."""

    state_shape = ((2,), (-1, 2))

    def forward(self, inputs, states, gain=1.0):
        total, previous = states
        total = total + gain * inputs[0] * inputs[1]
        return {"total": total, "previous": previous}, (total, inputs[0])


check(layer("nn.RNN", layer(Accumulator), each(False, True)), (X, X), gain=2.0)
check(lambda cell, x: cell.get_initial_states(x, [5], "int64", 7, 1), layer(Accumulator), X)

check("nn.functional.gather_tree", integers(4, 2, 3, high=9), integers(4, 2, 3, high=each(3, 9)))
check("nn.functional.gather_tree", *[integers(2, 1, 2, high=2, dtype="int32")] * 2)
check("nn.functional.gather_tree", integers(2, 2), integers(2, 2))
check(lambda x: nn.BeamSearchDecoder.tile_beam_merge_with_batch(x, 2), each(X, normal(2)))


def beam_search(cell, embedding, output, states, beams, **options):
    decoder = nn.BeamSearchDecoder(cell, 0, 1, beams, embedding, output)
    return nn.dynamic_decode(decoder, states, return_length=True, **options)


WORDS = layer("nn.Embedding", 5, 2), layer("nn.Linear", 4, 5)
check(beam_search, layer("nn.GRUCell", 2, 4), *WORDS, STATE, each(1, 3), max_step_num=each(0, 5))
check(
    beam_search, layer("nn.LSTMCell", 2, 4), *WORDS, PAIR, 2, max_step_num=3, output_time_major=True
)


class Countdown:
    """A decoder that leaves it to `dynamic_decode` to remember what has finished."""

    tracks_own_finished = False

    def initialize(self, inits):
        return inits, inits, paddle.zeros([3], "bool")

    def step(self, time, inputs, states):
        return inputs * time.astype("float32"), states - 1, inputs + 1, states[:, 0] == 1

    def finalize(self, outputs, final_states, sequence_lengths):
        raise NotImplementedError


def count_down(starts, impute):
    return nn.dynamic_decode(Countdown(), starts, impute_finished=impute, return_length=True)


check(count_down, tensor([[3.0], [1.0], [2.0]]), each(False, True))
