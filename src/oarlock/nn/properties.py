"""Second names for a layer's settings."""

from __future__ import annotations

from operator import attrgetter


def alias_of(attribute: str) -> property:
    """A property that reads and writes `attribute`."""
    return property(
        attrgetter(attribute),
        lambda layer, value: setattr(layer, attribute, value),
        doc=f"The layer's `{attribute.lstrip('_')}`, which may be changed.",
    )
