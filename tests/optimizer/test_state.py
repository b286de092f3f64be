import copy
import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.optimizer import Adam, AdamW, Momentum, lr

FROM_PADDLE = Path(__file__).parents[1] / "serialization/fixtures/paddle-3.3.1/adam.pdopt"


def model():
    return nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))


def train(net, optimizer, steps, shape=(4, 3)):
    for step in steps:
        x = np.random.default_rng(step).standard_normal(shape, "float32")
        net(paddle.to_tensor(x)).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
        if isinstance(optimizer._learning_rate, lr.LRScheduler):
            optimizer._learning_rate.step()


def trained(make=Adam):
    net = model()
    optimizer = make(parameters=net.parameters())
    train(net, optimizer, range(2))
    return net, optimizer


def unmarked(state):
    """As Paddle would have written it."""
    return {key: value.numpy() for key, value in state.items()}


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_array_equal(actual[key].numpy(), value.numpy())


@pytest.mark.parametrize(
    ("optimizer_class", "options"),
    [(Momentum, {}), (Adam, {"amsgrad": True}), (AdamW, {"name": "a.b"})],
)
def test_a_rebuilt_model_resumes_bit_for_bit(optimizer_class, options, tmp_path):
    def start():
        net = model()
        return net, optimizer_class(lr.StepDecay(0.1, 2), parameters=net.parameters(), **options)

    (net, optimizer), (twin, twin_optimizer) = start(), start()
    train(net, optimizer, range(3))
    paddle.save(optimizer.state_dict(), str(tmp_path / "state.pdopt"))
    twin.set_state_dict(net.state_dict())
    twin_optimizer.set_state_dict(paddle.load(str(tmp_path / "state.pdopt")))
    train(net, optimizer, range(3, 6))
    train(twin, twin_optimizer, range(3, 6))
    assert_same(twin.state_dict(), net.state_dict())


def test_paddles_file_loads_and_is_written_back_alike():
    layer = nn.Linear(2, 3)
    layer.weight.name, layer.bias.name = "linear_0.w_0", "linear_0.b_0"
    theirs = paddle.load(str(FROM_PADDLE))
    stepped, loaded = (Adam(lr.StepDecay(0.5, 10), parameters=layer.parameters()) for _ in range(2))
    layer(paddle.ones([1, 2])).sum().backward()
    stepped.step()
    loaded.set_state_dict(theirs)
    schedule = theirs.pop("LR_Scheduler")
    for optimizer in (stepped, loaded):
        ours = optimizer.state_dict()
        assert ours.pop("LR_Scheduler") == schedule
        assert_same(ours, theirs)


def test_a_state_dict_is_a_snapshot():
    net, optimizer = trained()
    state = optimizer.state_dict()
    kept = {key: value.clone() for key, value in state.items()}
    optimizer.set_state_dict(state)
    train(net, optimizer, range(2))
    assert_same(state, kept)


def test_names_decide_not_order():
    net, optimizer = trained()
    reordered = Adam(parameters=net.parameters()[::-1])
    reordered.set_state_dict(optimizer.state_dict())
    assert_same(reordered.state_dict(), optimizer.state_dict())


def test_overlapping_names_follow_the_shift():
    first, second, third = (nn.Linear(3, 3) for _ in range(3))
    old = Momentum(parameters=first.parameters() + second.parameters())
    train(nn.Sequential(first, second), old, range(1))
    new = Momentum(parameters=second.parameters() + third.parameters())
    new.set_state_dict(old.state_dict())
    np.testing.assert_array_equal(
        new.state_dict()[f"{second.weight.name}_velocity_0"].numpy(),
        old.state_dict()[f"{first.weight.name}_velocity_0"].numpy(),
    )


def test_partial_state_that_fits_by_chance_is_refused_before_any_update():
    first, second, third = (nn.Linear(3, 3) for _ in range(3))
    old = Momentum(parameters=first.parameters() + second.parameters())
    train(second, old, range(1))
    new = Momentum(parameters=second.parameters() + third.parameters())
    second.clear_gradients(set_to_zero=False)
    new.set_state_dict(unmarked(old.state_dict()))
    before = third.weight.numpy()
    with pytest.raises(ValueError, match="belongs to the parameters being trained"):
        train(third, new, range(1))
    np.testing.assert_array_equal(third.weight.numpy(), before)


def test_partial_state_without_marks_is_not_guessed_onto_a_rebuilt_model():
    net = model()
    old = Adam(parameters=net.parameters())
    train(net[2], old, range(1))
    with pytest.raises(ValueError, match="state for its own parameters"):
        Adam(parameters=model().parameters()).set_state_dict(unmarked(old.state_dict()))


def look_alikes(order=(0, 1, 2), gap=0):
    """Three layers of one shape, which are made in `order` with `gap` others between them."""
    made = {position: [nn.Linear(3, 3) for _ in range(gap + 1)].pop() for position in order}
    return nn.Sequential(*(made[position] for position in range(3)))


def velocities(net, optimizer):
    state = optimizer.state_dict()
    keys = [f"{parameter.name}_velocity_0" for parameter in net.parameters()]
    return [state[key].tolist() if key in state else None for key in keys]


@pytest.mark.parametrize("trained_layers", [(0, 1, 2), (0, 1), (1, 2), (0, 2), (1,)])
@pytest.mark.parametrize("marked", [True, False])
def test_state_reaches_the_same_layer_or_is_refused(trained_layers, marked):
    for first, second in itertools.product([(0, 1, 2), (1, 2, 0)], repeat=2):
        for gap in (0, 1):
            net, twin = look_alikes(first), look_alikes(second, gap)
            old, new = (Momentum(parameters=x.parameters()) for x in (net, twin))
            train(nn.Sequential(*(net[i] for i in trained_layers)), old, range(1))
            state = old.state_dict() if marked else unmarked(old.state_dict())
            if first == second and (marked or (len(trained_layers) == 3 and not gap)):
                new.set_state_dict(state)
                assert velocities(twin, new) == velocities(net, old)
            else:
                with pytest.raises(ValueError, match="state for its own parameters"):
                    new.set_state_dict(state)


def test_marks_outrank_names_that_coincide(tmp_path):
    # As in two processes, one of which made a layer more before its model.
    with paddle.utils.unique_name.guard():
        net = look_alikes()
    with paddle.utils.unique_name.guard():
        _, twin = nn.Linear(1, 1), look_alikes()
    old, new = (Momentum(parameters=x.parameters()) for x in (net, twin))
    train(net[2], old, range(1))
    paddle.save({"epoch": 1, "optimizer": old.state_dict()}, tmp_path / "state")
    new.set_state_dict(paddle.load(tmp_path / "state")["optimizer"])
    assert velocities(twin, new) == velocities(net, old)


def test_copied_layers_and_plain_tensors_resume():
    def start():
        layer, scale = nn.Linear(3, 3), paddle.to_tensor([1.0], stop_gradient=False)
        net = nn.Sequential(layer, copy.deepcopy(layer), copy.deepcopy(layer))
        return net, scale, Momentum(parameters=[*net.parameters(), scale])

    (net, scale, old), (twin, _, new) = start(), start()
    train(lambda x: net(x) * scale, old, range(1))
    new.set_state_dict(old.state_dict())
    assert velocities(twin, new) == velocities(net, old)


def test_keys_that_the_program_renamed_say_whose_the_state_is():
    net, optimizer = trained(Momentum)
    state = optimizer.state_dict()
    optimizer.set_state_dict(
        dict(zip(state, [*state.values()][2:] + [*state.values()][:2], strict=True))
    )
    assert velocities(net, optimizer)[:2] == [x.tolist() for x in state.values()][2:]


def test_the_fingerprint_of_stored_files_does_not_change():
    with paddle.utils.unique_name.guard():
        _, optimizer = trained(Momentum)
    name = optimizer.state_dict()["linear_1.w_0_velocity_0"].name
    assert name == "linear_1.w_0_velocity_0@2:v1-6e3d11e22a338d03"


def test_every_misfit_is_listed():
    net, optimizer = trained(Momentum)
    state = optimizer.state_dict()
    with pytest.raises(ValueError, match="'first', 'second'"):
        optimizer.set_state_dict({**state, "first": 1, "second": 2})
    with pytest.raises(ValueError) as raised:
        optimizer.set_state_dict(dict.fromkeys(state, paddle.ones([7])))
    assert all(parameter.name in str(raised.value) for parameter in net.parameters())


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda state, key: state.pop(key), ValueError, r"\['moment2'\] for"),
        (lambda state, key: state.update({key: paddle.ones([1])}), ValueError, r"shape \[3\]"),
        (lambda state, key: state.update({key: np.ones(3)}), TypeError, "got float64"),
        (lambda state, key: state.update({key: "text"}), TypeError, "got str"),
        (lambda state, key: state.update({key[:-1] + "1": state[key]}), ValueError, "one entry"),
        (lambda state, key: state.update(trained(Momentum)[1].state_dict()), ValueError, "veloc"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(spoil, error, message):
    net, optimizer = trained()
    state = optimizer.state_dict()
    train(net, optimizer, range(1))
    before = optimizer.state_dict()
    spoil(state, f"{net[2].bias.name}_moment2_0")
    with pytest.raises(error, match=message):
        optimizer.set_state_dict(state)
    assert_same(optimizer.state_dict(), before)


def test_a_schedule_needs_its_state():
    net, optimizer = trained()
    with pytest.raises(ValueError, match="LR_Scheduler"):
        Adam(lr.StepDecay(1, 1), parameters=net.parameters()).set_state_dict(optimizer.state_dict())


def test_two_parameters_of_one_name_cannot_be_saved():
    net, optimizer = trained()
    net[0].bias.name = net[2].bias.name
    with pytest.raises(ValueError, match="distinct name"):
        optimizer.state_dict()


def test_state_lies_in_memory_as_its_parameter_does():
    conv = nn.Conv2D(4, 8, 3)
    assert not conv.weight._data.flags.c_contiguous
    optimizer = Adam(parameters=conv.parameters())
    train(conv, optimizer, range(1), shape=(1, 4, 5, 5))
    made = optimizer._states[conv.weight].tensors
    optimizer.set_state_dict(optimizer.state_dict())
    for tensor in made + optimizer._states[conv.weight].tensors:
        assert tensor._data.strides == conv.weight._data.strides


def test_an_optimizer_that_an_older_release_pickled_still_steps():
    weight = paddle.to_tensor([1.0], stop_gradient=False)
    optimizer = paddle.optimizer.SGD(0.5, parameters=[weight])
    del optimizer._pending._roundings, optimizer._pending._updater
    weight, optimizer = pickle.loads(pickle.dumps((weight, optimizer)))
    weight.sum().backward()
    optimizer.step()
    assert weight.tolist() == [0.5]
