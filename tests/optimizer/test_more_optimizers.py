"""What the recorded runs against Paddle cannot show."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn, optimizer
from oarlock.optimizer import lr

FIRST_ORDER = sorted(set(optimizer.__all__) - {"LBFGS", "Optimizer", "lr"})


def weights(values, dtype="float32"):
    made = paddle.to_tensor(values, dtype, stop_gradient=False)
    made.name = "w"
    return made


def descend(stepper, weight, steps):
    for _ in range(steps):
        (weight.astype("float32") * weight.astype("float32").detach().sin()).sum().backward()
        stepper.step()
        stepper.clear_grad()


def through_file(state, folder):
    paddle.save(state, str(folder / "state.pdopt"))
    return paddle.load(str(folder / "state.pdopt"))


@pytest.mark.parametrize("name", FIRST_ORDER)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_checkpoint_resumes_exactly(name, dtype, tmp_path):
    def build(weight):
        made = getattr(optimizer, name)(
            0.5, parameters=[weight], **({"batch_num": 3} if name == "ASGD" else {})
        )
        made._multi_precision = True  # As `amp.decorate` does: not all take it as an argument.
        return made

    first = weights([[1.0, -2.0], [0.5, 3.0]], dtype)
    stepper = build(first)
    descend(stepper, first, 7)
    second = weights(first, dtype)
    resumed = build(second)
    resumed.set_state_dict(through_file(stepper.state_dict(), tmp_path))
    descend(stepper, first, 7)
    descend(resumed, second, 7)
    assert first.tolist() == second.tolist() != [[1.0, -2.0], [0.5, 3.0]]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("multi_precision", "expected"), [(False, 1.0), (True, 0.99)])
def test_small_updates_add_up_in_master_weights(dtype, multi_precision, expected):
    weight = weights([1.0], dtype)
    stepper = optimizer.Momentum(1e-4, 0.0, [weight], multi_precision=multi_precision)
    weight.sum().backward()
    for _ in range(100):
        stepper.step()
    assert weight.tolist() == paddle.to_tensor([expected], dtype).tolist()
    keys = {"w_fp32_master_0_velocity_0", "master_weights"} if multi_precision else {"w_velocity_0"}
    assert set(stepper.state_dict()) == keys
    weight.set_value(paddle.full([1], 5, dtype))
    stepper.step()
    assert weight.item() == 5


def test_nadam_counts_on_where_float32_underflows():
    results = []
    for dtype in ("float32", "float64"):
        weight = weights([0.0, 0.0], dtype)
        stepper = optimizer.NAdam(1.0, parameters=[weight])
        numbers = {"momentum_decay_pow": 0.96**5000, "beta2_pow": 0.999**5000, "moment2": 1}
        numbers |= {"mu_product": 0, "moment1": 0}
        stepper.set_state_dict({f"w_{key}_0": np.full(2, n, dtype) for key, n in numbers.items()})
        weight.sum().backward()
        stepper.step()
        results.append(weight.numpy())
    np.testing.assert_allclose(*results, rtol=1e-4)


def test_lbfgs_resumes_and_covers_every_group(tmp_path):
    def build(x, y):
        made = optimizer.LBFGS(
            max_iter=10,
            line_search_fn="strong_wolfe",
            parameters=[{"params": [x]}, {"params": [y]}],
        )

        def rosenbrock():
            made.clear_grad()
            (loss := (1 - x) ** 2 + 100 * (y - x**2) ** 2).backward()
            return loss

        return made, lambda: made.step(rosenbrock)

    point = [weights(-1.2, "float64"), weights(1.0, "float64")]
    stepper, step = build(*point)
    step()
    twin = [weights(each, "float64") for each in point]
    resumed, resumed_step = build(*twin)
    resumed.set_state_dict(through_file(stepper.state_dict(), tmp_path))
    assert [step().item() for _ in range(5)] == [resumed_step().item() for _ in range(5)]
    assert [each.item() for each in twin] == pytest.approx([1, 1], abs=1e-4)


def test_a_line_search_backs_off_from_nan():
    x = weights([0.5], "float64")
    stepper = optimizer.LBFGS(10.0, line_search_fn="strong_wolfe", parameters=[x])

    def closure():
        stepper.clear_grad()
        (loss := 10 * x - x.log()).backward()
        return loss

    stepper.step(closure)
    assert x.item() == pytest.approx(0.1, abs=1e-4)


def test_what_would_be_ignored_raises():
    class Custom(optimizer.AdamW):
        def _append_optimize_op(self, block, param_and_grad): ...

    parameters = [weights([1.0])]
    with pytest.raises(NotImplementedError, match="_append_optimize_op"):
        Custom(parameters=parameters)
    with pytest.raises(NotImplementedError, match="grad_clip"):
        optimizer.LBFGS(parameters=parameters, grad_clip=nn.ClipGradByNorm(1))


@pytest.mark.parametrize(
    "build", [lambda: lr.CosineAnnealingWarmRestarts(0.5, 3, 2), lambda: lr.LinearLR(0.5, 9)]
)
def test_a_schedule_resumes_and_jumps_to_where_it_steps(build):
    stepped, resumed, jumped = build(), build(), build()
    for _ in range(5):
        stepped.step()
    resumed.set_state_dict(stepped.state_dict())
    stepped.step()
    resumed.step()
    jumped.step(6)
    assert stepped() == resumed() == jumped()


def test_a_negative_metric_that_stands_still_is_a_plateau():
    schedule = lr.ReduceOnPlateau(1.0, patience=0)
    for _ in range(2):
        schedule.step(-1.0)
    assert schedule() == 0.1
