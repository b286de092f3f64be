"""What is wrong, if anything, with Oarlock's counterpart of a name. It needs `as_paddle`."""

import dis
import importlib
import inspect

from conformance.names import signatures
from conformance.names.inventory import ANY_SIGNATURE, NO_HOME, TENSOR, VALUE, owner_of

ABSENT = "Absent"
ONLY_RAISES = "Only raises"
OTHER_SIGNATURE = "Another signature"
NOT_A_FUNCTION = "Not a function or class"
UNDOCUMENTED = "No docstring"
NO_DEEP_PATH = "Not at its deep path"


def fault_of(entry):
    try:
        member = getattr(owner_of(entry.module), entry.name)
    except (ModuleNotFoundError, AttributeError):
        return ABSENT
    if entry.form == VALUE:
        return ONLY_RAISES if isinstance(member, property) and _only_raises(member.fget) else None
    if not (inspect.isfunction(member) or inspect.isclass(member)):
        return NOT_A_FUNCTION
    if _only_raises(member):
        return ONLY_RAISES
    parameters = signatures.parameters_of(member, entry.module == TENSOR)
    if entry.form != ANY_SIGNATURE and not signatures.matches(parameters, entry.form):
        return OTHER_SIGNATURE
    # A dataclass that has no docstring gets its signature for one.
    if not member.__doc__ or member.__doc__.startswith(f"{member.__name__}("):
        return UNDOCUMENTED
    if entry.home != NO_HOME and not _is_at(entry.home, entry.name):
        return NO_DEEP_PATH
    return None


def _only_raises(member):
    """Whether no path through a function, or through making an instance of a class, returns."""
    steps = [member]
    if inspect.isclass(member):
        steps = [type(member).__call__, member.__new__, member.__init__]
    return any(
        inspect.isfunction(step)
        and not any(op.opname.startswith("RETURN") for op in dis.get_instructions(step))
        for step in map(inspect.unwrap, steps)
    )


def _is_at(path, name):
    try:
        return hasattr(importlib.import_module(path), name)
    except ModuleNotFoundError:
        return False
