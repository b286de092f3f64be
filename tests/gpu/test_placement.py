"""Library functions work on the device of their arguments, whatever the default is.

Each conformance case runs with its inputs and layers on one device and the default on the other,
and the device of each result is checked.
`OARLOCK_EVERY_CASE=1` runs them all, in place of one for each function of the quick topics.
"""

import inspect
import os
import re

import pytest

import oarlock as paddle
from conformance import comparing, running
from conformance.language import Call, cases_of, topics
from oarlock.backends import devices
from oarlock.backends.devices import Device

EVERY_CASE = bool(os.environ.get("OARLOCK_EVERY_CASE"))
QUICK_TOPICS = ["features", "searching", "shapes", "special", "subscripts"]
# The recordings come from a machine with no GPU, where mixed precision has no effect and QR has
# LAPACK's signs. A `divergence` makes a distribution from plain numbers.
LEFT_OUT = re.compile(
    r"cuda|gpus|pin_memory|_supported|'cpu'|[Dd]evice|[Pp]lace\b"
    r"|^(mixed|entered|linalg.qr|divergence)\("
)
MAKERS = re.compile(
    "to_tensor|Tensor|(as_)?tensor|zeros|ones|full|empty|eye|a?range|l(in|og)space|rand(n|int|perm)?"
    "|nn|Normal"
)


@pytest.fixture(params=[Device.GPU, Device.CPU], ids=["inputs on gpu", "inputs on cpu"])
def strays(request, monkeypatch):
    """Sets the devices apart, and gives a list that collects results on the wrong one."""
    home, found = request.param, []
    make, plain = running._World.make, running._plain
    has_inputs = []

    def make_at_home(world, value):
        with devices.using(home):
            made = make(world, value)
        has_inputs[:] = world.inputs
        return made

    def plain_if_at_home(value):
        is_judged = has_inputs and isinstance(value, paddle.Tensor)
        if is_judged and value.is_cuda != (home is Device.GPU):
            found.append(f"a result at {value.place}")
        return plain(value)

    monkeypatch.setattr(running._World, "make", make_at_home)
    monkeypatch.setattr(running, "_plain", plain_if_at_home)
    with devices.using(Device.CPU if home is Device.GPU else Device.GPU):
        yield found


def name_of(case):
    """None for a case that may make tensors of its own, which rightly go to the default device."""
    target = case.call.target
    target = target.target if isinstance(target, Call) else target
    if isinstance(target, str):
        return None if MAKERS.fullmatch(target) else target
    if not inspect.isfunction(target) or may_make_tensors(target.__code__, target.__globals__):
        return None
    return target.__code__


def may_make_tensors(code, namespace):
    has_inner_functions = any(map(inspect.iscode, code.co_consts))
    names = code.co_names
    return has_inner_functions or any(
        MAKERS.fullmatch(x) or callable(namespace.get(x)) for x in names
    )


@pytest.mark.parametrize("topic", topics() if EVERY_CASE else QUICK_TOPICS)
def test_results_stay_beside_their_inputs(topic, strays):
    recording, faults, seen = comparing.read_recording(topic), [], set()
    for case in cases_of(topic):
        recorded = recording.get(comparing.key_of(case))
        if recorded is None or name_of(case) is None or LEFT_OUT.search(case.name):
            continue
        if name_of(case) in seen and not EVERY_CASE:
            continue
        seen.add(name_of(case))
        strays.clear()
        fault = comparing.disagreement_with_digest(case, running.run(case), recorded)
        faults += [f"{case.name}: {each}" for each in (fault, *strays[:1]) if each]
    assert not faults, "\n".join(faults)
