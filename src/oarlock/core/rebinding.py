"""Giving a Tensor object another shape, memory or role, without disturbing its views.

Views name their base by object. So before that object changes, a stand-in takes over what it was.
"""

from __future__ import annotations

from collections.abc import Iterator

from oarlock.core.mode import announce_change
from oarlock.core.node import Leaf
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.views import Alias, alias_of, join
from oarlock.foundation.dtypes import INEXACT
from oarlock.foundation.errors import invalid


def stand_in(x: Tensor) -> Tensor:
    """Another object with the memory, shape and place in the graph of `x`."""
    alias = alias_of(x)
    former = wrap(x._data, x._edge)
    former._cut_edge = x._cut_edge
    join(former, Alias(alias.family, alias.route, alias.base, alias.follows_base), x)
    return former


def take_place_of(x: Tensor, result: Tensor, former: Tensor) -> None:
    """Make `x` be `result`, which was computed from its stand-in, `former`."""
    _hand_over_views(x, former)
    old, new = alias_of(x), alias_of(result)
    if new.family is not old.family:
        old.family.exclude(x)
        new.family.include(x)
    x._data, x._storage, x._cut_edge = result._data, result._storage, None
    x._alias = Alias(new.family, new.route, new.base, new.follows_base)
    if x.is_leaf:
        _renew_leaf(x)
    else:
        x._edge, x._leaf = result._edge, None


def leave_graph(x: Tensor) -> None:
    """Make `x` what `detach` would return."""
    announce_change(x, is_write=False)
    if x._alias is not None:
        _hand_over_views(x, stand_in(x))
        x._alias.base = None
    x._edge = x._cut_edge = x._leaf = None
    x._flagged = False


def adopt_memory(name: str, x: Tensor, source: Tensor) -> None:
    """Make `x` share the memory of `source`, and leave its place in the graph alone."""
    if source is x:
        return
    for tensor in (x, source):
        announce_change(tensor, is_write=False)
    old, new = x._data, source._data
    changes_type = (old.shape, old.dtype) != (new.shape, new.dtype)
    if changes_type and (not x.is_leaf or (x._edge is not None and new.dtype not in INEXACT)):
        needs = f"a value like {old.dtype}{list(old.shape)} for a tensor that needs a gradient"
        raise invalid(name, needs, f"{new.dtype}{list(new.shape)}")
    if x._alias is not None:
        _hand_over_views(x, stand_in(x))
        x._alias.family.exclude(x)
    alias = alias_of(source)
    x._data = new
    join(x, Alias(alias.family, alias.route, None, True), source)
    if changes_type:
        _renew_leaf(x)
    if x._leaf is not None:
        storage_of(x).track_savers()


def release_earlier_views(x: Tensor) -> None:
    """Make a cut by `stop_gradient` final. Views from before it keep the history that `x` had."""
    earlier = [view for view in _views_of(x) if view._edge or view._cut_edge]
    if earlier:
        former = stand_in(x)
        former.stop_gradient = False
        for view in earlier:
            alias_of(view).base = former
    x._cut_edge = None


def _views_of(x: Tensor) -> Iterator[Tensor]:
    members = () if x._alias is None else x._alias.family.living()
    return (member for member in members if alias_of(member).base is x)


def _hand_over_views(x: Tensor, successor: Tensor) -> None:
    for view in _views_of(x):
        alias_of(view).base = successor


def _renew_leaf(x: Tensor) -> None:
    """After a change of shape or dtype: the hooks stay, and the old gradient no longer fits."""
    old, needs_gradient = x._leaf, x._edge is not None
    x._edge = x._cut_edge = x._leaf = None
    if old is not None and x._data.dtype in INEXACT:
        x._leaf = Leaf(x._data.shape, x._data.dtype)
        x._leaf.watchers = old.watchers
    if needs_gradient:
        x.stop_gradient = False
