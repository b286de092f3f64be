"""Errors that name the op, what it needs and what arrived.

The classes are the built-in ones that Paddle raises, so programs' `except` clauses keep working.
"""


def invalid(op: str, needs: str, got: object) -> ValueError:
    """An argument has the right type and an impossible value or shape."""
    return ValueError(_message(op, needs, got))


def wrong_type(op: str, needs: str, got: object) -> TypeError:
    """An argument has the wrong Python type or dtype."""
    return TypeError(_message(op, needs, got))


def out_of_range(op: str, needs: str, got: object) -> IndexError:
    """An index lies outside its axis."""
    return IndexError(_message(op, needs, got))


def unsupported(op: str, what: str) -> NotImplementedError:
    """Paddle accepts this and Oarlock does not."""
    return NotImplementedError(f"{op}: {what} is not supported")


class _FailedAssertion(ValueError, AssertionError):
    pass


class _UnmetPrecondition(ValueError, RuntimeError):
    pass


class _StrayIndex(IndexError, ValueError):
    pass


def stray_index(op: str, needs: str, got: object) -> IndexError:
    """`out_of_range`, for a label or a length. Paddle may raise a ValueError, so it is one too."""
    return _StrayIndex(_message(op, needs, got))


def failed_assertion(op: str, needs: str, got: object) -> ValueError:
    """`invalid`, where Paddle checks with `assert`. It is an AssertionError too."""
    return _FailedAssertion(_message(op, needs, got))


def unmet_precondition(op: str, needs: str, got: object) -> ValueError:
    """`invalid`, where Paddle raises a RuntimeError. It is one of those too."""
    return _UnmetPrecondition(_message(op, needs, got))


def _message(op: str, needs: str, got: object) -> str:
    return f"{op}: needs {needs}, got {got}"
