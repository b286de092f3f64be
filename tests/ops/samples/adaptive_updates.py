import numpy as np

from tests.ops.samples import positive, real
from tests.ops.samples.optimizers import update


def toward(old, new, keep):
    return new + keep * (old - new)


def adagrad(p, s, g, rate, decay, epsilon):
    g = g + p * decay
    return p - rate * g / ((s + g**2) ** 0.5 + epsilon), s + g**2


def adadelta(p, s, u, g, rate, decay, rho, epsilon):
    g = g + p * decay
    s = toward(s, g**2, rho)
    step = g * (u + epsilon) ** 0.5 / (s + epsilon) ** 0.5
    return p - rate * step, s, toward(u, step**2, rho)


def rmsprop(p, v, s, g, rate, decay, rho, mu, epsilon):
    g = g + p * decay
    s = toward(s, g**2, rho)
    v = mu * v + rate * g / (s + epsilon) ** 0.5
    return p - v, v, s


def centered_rmsprop(p, v, s, m, g, rate, decay, rho, mu, epsilon):
    g = g + p * decay
    s, m = toward(s, g**2, rho), toward(m, g, rho)
    v = mu * v + rate * g / (np.clip(s - m**2, 0, None) + epsilon) ** 0.5
    return p - v, v, s, m


def adamax(p, m, u, g, rate, decay, beta1, beta2, epsilon):
    g = g + p * decay
    m, u = toward(m, g, beta1), np.fmax(abs(g), u * beta2 + epsilon)
    return p - rate * m / u, m, u


def blended(p, m, v, g, moment_rate, gradient_rate, decay, beta1, beta2, scale, epsilon):
    g = g + p * decay
    m, v = toward(m, g, beta1), toward(v, g**2, beta2)
    return p - (m * moment_rate + g * gradient_rate) / (v**0.5 * scale + epsilon), m, v


def lamb(_, m, v, p, g, boost, decay, shrink, beta1, beta2, epsilon):
    moved, m, v = blended(p, m, v, g, boost, 0, decay, beta1, beta2, 1, epsilon)
    return p - moved + shrink * p, m, v


def asgd(p, total, oldest, g, rate, decay):
    g = g + p * decay
    return p - rate * (total + g - oldest), total + g - oldest, g


def rprop(p, previous, sizes, g, decay, shrink, grow, smallest, largest):
    g = g + p * decay
    turned = g * previous < 0
    sizes = np.clip(
        sizes * np.select([turned, g * previous > 0], [shrink, grow], 1), smallest, largest
    )
    return p - np.sign(g) * sizes * ~turned, g * ~turned, sizes


ROWS = [
    update("adagrad_update", adagrad, [real, positive, real], 0.1, 0.2, 0.01),
    update("adadelta_update", adadelta, [real, positive, positive, real], 0.1, 0.2, 0.8, 0.01),
    update("rmsprop_update", rmsprop, [real, real, positive, real], 0.1, 0.2, 0.8, 0.5, 0.01),
    update(
        "centered_rmsprop_update",
        centered_rmsprop,
        [real, real, positive, real, real],
        0.1,
        0.2,
        0.8,
        0.5,
        0.3,
    ),
    update("adamax_update", adamax, [real, real, positive, real], 0.1, 0.2, 0.8, 0.7, 0.01),
    update(
        "blended_adam_update",
        blended,
        [real, real, positive, real],
        0.1,
        0.3,
        0.2,
        0.8,
        0.7,
        1.5,
        0.01,
    ),
    update(
        "lamb_direction", lamb, [real, real, positive, real, real], 1.1, 0.2, 0.3, 0.8, 0.7, 0.01
    ),
    update("asgd_update", asgd, [real] * 4, 0.1, 0.2),
    update("rprop_update", rprop, [real, real, positive, real], 0.2, 0.5, 1.2, 0.4, 1.5),
]
