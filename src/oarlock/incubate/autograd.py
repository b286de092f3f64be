"""The derivatives of a function: whole, or multiplied by a vector."""

from oarlock.autograd.function_jacobians import Hessian, Jacobian
from oarlock.autograd.products import jvp, vjp

__all__ = ["Hessian", "Jacobian", "jvp", "vjp"]
