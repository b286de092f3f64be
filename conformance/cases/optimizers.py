"""Twenty steps of each optimizer, and forty of each schedule."""

import math

import numpy as np

from conformance.language import check, each, normal
from conformance.subject import nn, paddle

program = check.using(gradients=False, static=False, tolerance=1e-4)
lr = paddle.optimizer.lr


def network(dtype="float32", **attributes):
    paddle.set_default_dtype(dtype)
    first = nn.Linear(3, 4, weight_attr=paddle.ParamAttr(**attributes))
    model = nn.Sequential(first, nn.Tanh(), nn.Linear(4, 2))
    paddle.set_default_dtype("float32")
    generator = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.set_value(generator.standard_normal(list(parameter.shape)).astype(dtype))
    return model


def flat(tensors):
    return np.concatenate([tensor.numpy().ravel() for tensor in tensors])


def by_group(model, **first_options):
    groups = [{"params": model[0].parameters(), **first_options}, {"params": model[2].parameters()}]
    return model, {"parameters": groups}


# Each gives a model, and more options for its optimizer.
SETUPS = {
    "plain": lambda: (network(), {}),
    "float64": lambda: (network("float64"), {}),
    "L2": lambda: (network(), {"weight_decay": 0.1}),
    "L1": lambda: (network(), {"weight_decay": paddle.regularizer.L1Decay(0.01)}),
    "own rate": lambda: (network(learning_rate=0.5), {}),
    "own decay": lambda: (network(regularizer=paddle.regularizer.L2Decay(0.2)), {}),
    "frozen": lambda: (network(trainable=False), {}),
    "value": lambda: (network(), {"grad_clip": nn.ClipGradByValue(0.1)}),
    "norm": lambda: (network(), {"grad_clip": nn.ClipGradByNorm(0.1)}),
    "global": lambda: (network(need_clip=False), {"grad_clip": nn.ClipGradByGlobalNorm(0.1)}),
    "schedule": lambda: (network(), {"learning_rate": lr.StepDecay(0.02, 6, 0.5)}),
    "group rate": lambda: by_group(network(), learning_rate=0.5),
    "group decay": lambda: by_group(network(), weight_decay=0.1),
}


def train(name, batches, setup="plain", group=None, resume=False, **options):
    """The parameters, and the state by key, after a step on each batch."""
    with paddle.utils.unique_name.guard():
        model, more = by_group(network(), **group) if group else SETUPS[setup]()
        options = {"learning_rate": 0.02, "parameters": model.parameters(), **more, **options}
        optimizer = getattr(paddle.optimizer, name)(**options)
        for number, batch in enumerate(batches.astype(model[0].weight.dtype)):
            ((model(batch) - batch[:, :2]) ** 2).mean().backward()
            optimizer.step()
            optimizer.clear_grad()
            if setup == "schedule":
                options["learning_rate"].step()
            if resume and number == 9:
                optimizer.set_state_dict(optimizer.state_dict())
    state = optimizer.state_dict()
    schedule = state.pop("LR_Scheduler", None)
    layout = [f"{key} {list(state[key].shape)} {state[key].numpy().dtype}" for key in sorted(state)]
    slots = {key.split(".")[1][4:] for key in state}
    values = [
        flat(state[k] for k in sorted(state) if k.split(".")[1][4:] == s) for s in sorted(slots)
    ]
    return flat(model.parameters()), layout, values, schedule


BATCHES = normal(20, 5, 3, grad=False)
REGULARIZED = (
    "SGD",
    "Momentum",
    "Adam",
    "Adagrad",
    "Adadelta",
    "Adamax",
    "ASGD",
    "NAdam",
    "RAdam",
    "RMSProp",
)
COMMON = ("plain", "own decay", "frozen", "value", "norm", "global")
RATES = ("own rate", "schedule", "group rate")

program(train, each(*REGULARIZED), BATCHES, each(*COMMON, *RATES, "L2", "L1", "group decay"))
program(train, each("AdamW", "Lamb"), BATCHES, each(*COMMON, *RATES))
program(train, "AdamW", BATCHES, each("L2", "group decay"))
program(train, "Rprop", BATCHES, each(*COMMON))
program(train, each(*REGULARIZED, "AdamW", "Lamb", "Rprop"), BATCHES, "float64")
program(train, each(*REGULARIZED, "AdamW", "Lamb", "Rprop"), BATCHES, resume=True)
program(
    train,
    each("SGD", "Momentum", "Adam", "AdamW", "ASGD", "Lamb", "Rprop"),
    BATCHES,
    multi_precision=True,
)

AVERAGING = each("Adam", "AdamW", "Adamax", "NAdam", "RAdam", "Lamb")
program(train, AVERAGING, BATCHES, beta1=0.5, beta2=0.9, epsilon=0.01)
program(train, AVERAGING, BATCHES, group={"beta1": 0.5, "beta2": 0.9, "epsilon": 0.01})
program(train, each("Adam", "AdamW"), BATCHES, amsgrad=True, beta2=0.5)
program(train, "AdamW", BATCHES, weight_decay=0.5, apply_decay_param_fun=lambda name: "w_" in name)
program(train, "Momentum", BATCHES, momentum=0.5, use_nesterov=each(False, True))
program(train, "Adagrad", BATCHES, epsilon=0.1, initial_accumulator_value=0.5)
program(train, "Adagrad", BATCHES, group={"epsilon": 0.1, "initial_accumulator_value": 0.5})
program(train, "Adadelta", BATCHES, learning_rate=1.0, rho=0.5, epsilon=0.001)
program(train, "ASGD", BATCHES, each("plain", "L2"), batch_num=each(3, 25))
program(train, "NAdam", BATCHES, momentum_decay=each(0.0, 0.5))
program(train, "RMSProp", BATCHES, rho=0.8, momentum=each(0.0, 0.5), centered=each(False, True))
program(train, "RMSProp", BATCHES, group={"centered": True, "momentum": 0.3})
program(train, "Rprop", BATCHES, learning_rate_range=(0.01, 0.03), etas=(0.3, 1.5))
program(train, "Lamb", BATCHES, lamb_weight_decay=each(0.0, 0.3), always_adapt=each(False, True))
program(train, "Lamb", BATCHES, exclude_from_weight_decay_fn=lambda p: p.ndim == 1)

program(train, each("Adam", "AdamW", "Adamax", "NAdam", "RAdam"), BATCHES, beta1=each(-0.1, 1.0))
program(train, each("Adam", "Adamax", "NAdam", "RAdam", "RMSProp"), BATCHES, epsilon=-1.0)
program(train, "ASGD", BATCHES, batch_num=each(0, None))
program(train, "Rprop", BATCHES, etas=each((1.5, 2.0), (0.5, 0.9)))
program(train, "Rprop", BATCHES, learning_rate_range=(0.1, 1))


def quasi_newton(batch, steps, **options):
    model, losses = network("float64"), []
    optimizer = paddle.optimizer.LBFGS(parameters=model.parameters(), **options)

    def closure():
        optimizer.clear_grad()
        loss = ((model(batch) - batch[:, :2] ** 2) ** 2).mean()
        loss += 0.1 * sum((parameter**2).sum() for parameter in model.parameters())
        loss.backward()
        return loss

    losses = [float(optimizer.step(closure)) for _ in range(steps)]
    state = optimizer.state_dict()["state"]
    return flat(model.parameters()), np.array(losses), state["func_evals"], state["n_iter"]


POINTS = normal(12, 3, dtype="float64", grad=False)
SEARCH = each(None, "strong_wolfe")
program(quasi_newton, POINTS, 20, learning_rate=0.2, max_iter=1, line_search_fn=SEARCH)
program(
    quasi_newton,
    POINTS,
    2,
    learning_rate=0.5,
    max_iter=8,
    history_size=each(2, 100),
    line_search_fn=SEARCH,
)
program(
    quasi_newton,
    POINTS,
    4,
    learning_rate=each(0.001, 1.0, 30.0),
    max_iter=5,
    line_search_fn="strong_wolfe",
)
program(quasi_newton, POINTS, 3, learning_rate=0.3, max_eval=3, line_search_fn=SEARCH)
program(quasi_newton, POINTS, 2, learning_rate=0.3, tolerance_grad=each(0.3, 100.0))
program(quasi_newton, POINTS, 2, learning_rate=0.3, tolerance_change=0.05)
program(quasi_newton, POINTS, 1, line_search_fn="armijo")


def rates(name, *arguments, jumps=(), **options):
    schedule = getattr(lr, name)(*arguments, **options)
    seen = [schedule()]
    for epoch in [*[None] * 40, *jumps]:
        schedule.step(epoch)
        seen.append(schedule())
    return np.array(seen, "float64") * 100, schedule.last_epoch, sorted(schedule.state_dict())


def warmed(inner):
    return rates("LinearWarmup", getattr(lr, inner[0])(*inner[1:]), 5, 0.0, 0.5)


def plateau(kind, **options):
    schedule, seen = lr.ReduceOnPlateau(1.0, **options), []
    for epoch in range(40):
        schedule.step(kind(2 + math.sin(epoch) / (1 + epoch % 7) - epoch / 100))
        seen.append(schedule())
    return (
        np.array(seen),
        schedule.num_bad_epochs,
        schedule.cooldown_counter,
        sorted(schedule.state_dict()),
    )


def in_tensor(value):
    return paddle.to_tensor(value)


schedule = check.using(gradients=False, static=False)
JUMPS = (3, None, 30, None, 0)
for arguments in (
    ("NoamDecay", 16, 10),
    ("NoamDecay", 0, 10),
    ("PiecewiseDecay", [3, 20], [0.5, 0.2, 0.1]),
    ("PiecewiseDecay", [3, 20], [0.5]),
    ("NaturalExpDecay", 0.5, 0.1),
    ("InverseTimeDecay", 0.5, 0.1),
    ("InverseTimeDecay", -0.5, 0.1),
    ("PolynomialDecay", 0.5, 15, 0.01, each(0.5, 2.0), each(False, True)),
    ("LinearWarmup", 0.5, 10, 0.0, 0.4),
    ("ExponentialDecay", 0.5, 0.9),
    ("MultiStepDecay", 0.5, [3, 20], each(0.5, 1.0)),
    ("StepDecay", 0.5, each(7, 1.5), 0.5),
    ("LambdaDecay", 0.5, lambda epoch: 1 / (1 + epoch)),
    ("MultiplicativeDecay", 0.5, each(lambda epoch: 1 - 0.5 / epoch, 3)),
    ("CosineAnnealingDecay", 0.5, each(7, 50), 0.01),
    ("CosineAnnealingWarmRestarts", 0.5, each(0, 1, 6), each(1, 2, 3), 0.01),
    (
        "CyclicLR",
        0.1,
        0.5,
        4,
        each(None, 7),
        each("triangular", "triangular2", "exp_range", "?"),
        0.9,
    ),
    ("CyclicLR", 0.1, 0.5, 4, 3, "?", 1.0, lambda x: 1 / (1 + x), each("cycle", "iterations", "?")),
    (
        "OneCycleLR",
        0.5,
        each(39, 40, 57),
        10.0,
        0.001,
        each(0.3, 0.6),
        each("cos", "linear"),
        each(False, True),
    ),
):
    schedule(rates, *arguments, jumps=JUMPS)
schedule(rates, "LinearLR", 0.5, each(0, 10, 100), each(0.2, 1.0), each(0.0, 0.7))
schedule(rates, "CosineAnnealingWarmRestarts", 0.5, 5, each(1, 2), jumps=(2.5, None, 17.25, None))
schedule(
    rates, each("NaturalExpDecay", "InverseTimeDecay", "ExponentialDecay"), 0.5, 0.9, last_epoch=5
)
schedule(rates, each("NaturalExpDecay", "ExponentialDecay"), 0.5, 0.0)
schedule(rates, "PolynomialDecay", 0.5, each(0, 5), 0.01, 0.0)
schedule(rates, each("StepDecay", "CosineAnnealingDecay"), 0.5, 0)
schedule(rates, "LinearWarmup", 0.5, each(0, 5), 0.4, 0.1)
schedule(
    warmed, each(("CosineAnnealingDecay", 0.5, 30), ("CosineAnnealingWarmRestarts", 0.5, 8, 2))
)
schedule(
    plateau,
    each(float, in_tensor),
    mode=each("min", "max"),
    threshold_mode=each("rel", "abs"),
    threshold=0.05,
    factor=0.5,
    patience=each(0, 2),
    cooldown=each(0, 3),
)
schedule(plateau, float, patience=1, min_lr=each(0, 0.05), epsilon=0.001)
schedule(plateau, each(float, str), mode=each("MAX", "best"))
