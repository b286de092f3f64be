"""The API reference, from Oarlock's docstrings, and the page of names that are missing."""

import collections
import inspect
import textwrap

from conformance.names import signatures
from conformance.names.inventory import MODULES, TENSOR, owner_of


def pages(faults):
    """Markdown by file name: an index, and a page for each module."""
    found = {f"{module}.md": _module_page(module, faults) for module in MODULES if _exists(module)}
    links = [f"- [`{name.removesuffix('.md')}`]({name})" for name in found]
    return found | {"index.md": "\n".join(["# API reference", "", *links, ""])}


def missing_page(faults):
    """`faults` holds, for each of Paddle's names, what is wrong or None."""
    totals = collections.Counter(entry.module for entry in faults)
    faulty = collections.Counter(entry.module for entry, fault in faults.items() if fault)
    lines = [
        "# Missing names",
        "",
        f"{summary(faults)}. [Conformance](conformance.md#names) gives the tests that a name must",
        "pass. `make reference` writes this page.",
        "",
        "| Module | Work | Of | The others |",
        "|---|---|---|---|",
    ]
    for module in MODULES:
        others = " ".join(_faults_of(module, faults))
        works = totals[module] - faulty[module]
        lines.append(f"| `{module}` | {works} | {totals[module]} | {others} |")
    return "\n".join([*lines, ""])


def summary(faults):
    works = sum(fault is None for fault in faults.values())
    return f"Of Paddle's {len(faults):,} names, {works:,} work ({works / len(faults):.1%})"


def _faults_of(module, faults):
    names = collections.defaultdict(list)
    for entry, fault in faults.items():
        if fault and entry.module == module:
            names[fault].append(f"`{entry.name}`")
    return [f"{fault}: {', '.join(sorted(names[fault]))}." for fault in sorted(names)]


def _exists(module):
    try:
        return owner_of(module) is not None
    except ModuleNotFoundError:
        return False


def _module_page(module, faults):
    owner = owner_of(module)
    names = {
        entry.name for entry in faults if entry.module == module and hasattr(owner, entry.name)
    }
    names.update(_public(dir(owner)) if module == TENSOR else getattr(owner, "__all__", []))
    parts = [f"# {module}", inspect.getdoc(owner) or ""]
    for name in sorted(names, key=lambda name: (name.lower(), name)):
        member = getattr(owner, name)
        if not inspect.ismodule(member):
            parts += [f"## `{name}`", _entry(name, member, module == TENSOR)]
            parts += _members(member) if inspect.isclass(member) else []
    if missing := _faults_of(module, faults):
        parts += ["## Missing, or unlike Paddle's", *missing]
    return "\n\n".join(filter(None, parts)) + "\n"


def _members(cls):
    """Its documented methods and properties, but not those of a base that has its own entry."""
    if cls is owner_of(TENSOR):
        return [f"See [its own page]({TENSOR}.md)."]
    members = {name: getattr(cls, name) for name in _public(vars(cls))}
    return [
        "- " + textwrap.indent(_entry(name, member, is_method=True), "  ").lstrip()
        for name, member in members.items()
        if isinstance(member, property) or inspect.isfunction(member)
        if member.__doc__
    ]


def _entry(name, member, is_method):
    if not (callable(member) or inspect.isdatadescriptor(member)):
        return f"`{member!r}`"
    if callable(member):
        parameters = signatures.parameters_of(member, is_method, as_written=True)
        name += "(...)" if parameters is None else signatures.text_of(parameters)
    return f"`{name}`\n\n{inspect.getdoc(member) or ''}"


def _public(names):
    return [name for name in names if not name.startswith("_")]
