from tests.ops.samples import Row, positive

# Its value does not move, so `tests/distribution` checks the gradient against SciPy's quantiles.
ROWS = [
    Row("at_gamma_quantile", lambda draw, _: draw, (positive(2, 3), positive(2, 3)), derivatives=0)
]
