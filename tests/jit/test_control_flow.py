# ruff: noqa: B007, SIM108 (these programs are written the way that users write them)
import itertools

import pytest

import oarlock as paddle
from oarlock.static import InputSpec
from tests.jit.support import check, tensor

INPUTS = [tensor(values) for values in ([1, 2], [-1, -3], [0.1, 0.2], [9, -2], [30, 40])]
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def if_else(x):
    if x.sum() > 0:
        y = x * 2
    else:
        y = x.exp()
    return y + 1


@program
def elif_chain_with_numbers(x):
    scale, count = 1.0, 0
    if x[0] > 5:
        scale, count = 0.5, 2
    elif x[0] > 0.5:
        scale = 4.0
    return x * scale + count


@program
def early_return(x):
    if x.sum() > 0:
        return x * 2
    y = x * x
    if y.sum() > 100:
        return y
    return y * 3


@program
def returns_in_both_branches(x):
    if x.sum() > 0:
        return x, {"a": x * 2, "name": "same"}
    else:  # noqa: RET505
        return -x, {"a": x * x, "name": "same"}


@program
def while_loop(x):
    steps = 0
    while (x * x).sum() < 100:
        x = x * 1.5
        steps += 1
    return x, steps


@program
def while_true_with_break(x):
    while True:
        x = x * 2
        if x.abs().sum() > 20:
            break
    return x


@program
def loop_variable_after_break(x):
    for i in range(5):
        x = x * 2
        if x.sum() > 10:
            break
    return x * i, i


@program
def long_range_with_break(x):
    for i in range(10**9):
        x = x * 1.25
        if x.abs().sum() > 50:
            break
    for j in itertools.count(3, 2):
        if x.abs().sum() < j:
            break
    return x, i, j


@program
def continue_and_else(x):
    total = paddle.zeros([], "float64")
    for i in range(4):
        if x[i % 2] < 0:
            continue
        total = total + x[i % 2] * i
        if total > 20:
            break
    else:
        total = -total
    return total


@program
def while_else(x):
    while x.abs().sum() < 10:
        x = x * 2
        if x[0] < -1.5:
            break
    else:
        x = x + 100
    return x


@program
def return_from_nested_loops(x):
    for _ in range(2):
        while x.abs().sum() < 30:
            x = x * 2
            if x[0] > 7:
                return x * 10
        x = x / 4
    return x


@program
def range_of_a_tensor(x):
    count = x[0].abs().clip(max=4).astype("int64")
    for i in range(count):
        x = x * 0.5 + i
    for i in range(count + 2, 0, -2):
        x = x + i * x
    return x


@program
def rows_of_a_tensor(x):
    total = 0.0
    for value in x:
        if value > 0:
            total = total + value * value
    return total + x.sum()


@program
def conditional_expression(x):
    return (x * 2 if x.sum() > 0 else x * x) + (1 if x[0] > 5 else 2)


@program
def boolean_operators(x):
    if x[0] > 0 and not x[1] > 1 or x.sum() < -3:  # noqa: RUF021
        x = x * 3
    if 0 < x[0] < 5 and x[1]:
        x = x + 1
    return x, x[0] > 0 and x[1] > 0


@program
def short_circuit(x):
    calls = paddle.zeros([1], "float64")

    def bump():
        calls.add_(paddle.ones([1], "float64"))
        return x[1] > 0

    _ = x[0] > 0 and bump()
    _ = x[0] > 5 or bump()
    return calls


@program
def list_from_a_python_loop(x):
    return paddle.stack([x * i if x[0] > i else x for i in range(3)])


@program
def list_from_a_tensor_loop(x):
    steps = [x]
    while x.abs().sum() < 20:
        x = x * 2
        steps.append(x)
    return paddle.stack(steps), paddle.stack(steps, 1), paddle.concat(steps), len(steps), steps[-1]


@program
def list_from_branches(x):
    kept = []
    for i in range(3):
        if x[i % 2] > 0:
            kept.append(x * i)
    kept.append(x)
    total = x * 0
    for item in kept:
        total = total + item
    return paddle.concat(kept), total


@program
def growing_tensor(x):
    history = x
    while history.abs().sum() < 40:
        history = paddle.concat([history, history[-2:] * 2])
    return history


@program
def shapes_that_differ(x):
    return (paddle.concat([x, x]) if x[0] > 0 else x).sum()


@program
def containers_changed_in_a_branch(x):
    state, pair = {"value": x, "count": 0}, [x, x]
    same = pair
    if x[0] > 0:
        state["value"] = x * x
        state["count"] += 1
        pair[1] = -x
    return state, same


@program
def assigned_in_a_loop_only(x):
    while x.abs().sum() < 1000:
        last = x
        x = x * 3
    return last


@program
def unused_variable_of_two_kinds(x):
    if x[0] > 0:
        note = "positive"
        x = x * 2
    else:
        note = x  # noqa: F841
    return x


@program
def helpers_and_closures(x):
    total = x * 0

    def add(value):
        nonlocal total
        if value.sum() > 0:
            total = total + value
            return True
        return False

    if add(x) or add(-x):
        add(x * x)
    return total


@program
def blocks_inside_branches(x):
    for _ in range(2):
        try:
            if x[0] > 5:
                break
        except ValueError:
            pass
        else:
            x = x * 4
        finally:
            x = x + 1
    if x[0] > 0:
        with paddle.no_grad():
            constant = x * x
        x = x * constant
    return x


@program
def functional_control_flow(x):
    y = paddle.static.nn.cond(x.sum() > 0, lambda: x * 2, lambda: x * x)
    count, y = paddle.static.nn.while_loop(
        lambda i, y: y.abs().sum() < 50,
        lambda i, y: [i + 1, y * 2],
        [paddle.zeros([1], "int64"), y],
    )
    return count, y


@program
def writes_in_a_branch(x):
    y = x * 1
    view = y[:1]
    if x[0] > 0:
        x.scale_(2.0)
        y[0] = x[1] * x[1]
    else:
        view.multiply_(x[1:])
    return y, view, x


@program
def writes_in_a_loop(x):
    table, i = paddle.zeros([4, 2], "float64"), paddle.zeros([], "int64")
    while i < 4 and x.abs().sum() < 30:
        table[i] = x
        x = x * x + 1
        i = i + 1
    return table


@program
def write_to_a_merged_tensor(x):
    y = x * 1
    if x[0] > 0:
        y = y * 2
    y.add_(x)
    return y


@pytest.mark.parametrize("function", PROGRAMS)
def test_one_graph_serves_every_path(function):
    check(function, *INPUTS)


def test_a_loop_over_a_size_that_is_left_open():
    def running_sums(x):
        total, sums = paddle.zeros([2], "float64"), []
        for i in range(x.shape[0]):
            total = total + x[i] * i
            sums.append(total)
        for row in x:
            total = total * row
        return paddle.stack(sums), total, len(x)

    check(
        running_sums,
        *(paddle.stack(INPUTS[:n]).detach().requires_grad_() for n in (3, 1, 5)),
        input_spec=[InputSpec([None, 2])],
    )


def test_a_variable_that_no_path_assigned_is_an_error():
    converted = paddle.jit.to_static(assigned_in_a_loop_only, full_graph=True)
    with pytest.raises(AssertionError, match="'last' is used on a path that never assigns it"):
        converted(tensor([5000, 0]))


def test_assert_and_print_happen_on_every_call(capsys):
    @paddle.jit.to_static(full_graph=True)
    def checked(x):
        assert x.sum() > 0, "needs a positive sum"
        if x[0] > 5:
            print("large:", x[0].astype("int64"), x.shape[0], sep="|")
        return x

    for x in (INPUTS[0], INPUTS[3], INPUTS[4]):
        checked(x)
    printed = capsys.readouterr().out
    assert printed.count("large:|Tensor(") == printed.count("|2\n") == 2
    assert "9)" in printed and "30)" in printed
    with pytest.raises(AssertionError, match="needs a positive sum"):
        checked(INPUTS[1])


def test_a_branch_on_the_shape_tensor_traces_only_the_path_taken():
    def halves(x):
        if paddle.shape(x)[0] % 2 == 0:
            return x.reshape([2, -1]) * 2
        return x

    check(halves, tensor([1, 2, 3]), tensor([1, 2]), traces=2)


def test_a_long_loop_on_a_literal_counter_is_not_unrolled():
    def count(x):
        steps = paddle.zeros([], "int64")
        while True:
            x, steps = x + 1, steps + 1
            if steps == 200:
                break
        return x

    converted = check(count, tensor([1, 2]))
    assert converted.graph_text().count("add(") < 200
