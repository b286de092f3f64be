"""Finds the examples. Run in Paddle's environment, it prints them as JSON."""

import ast
import inspect
import json
import re
import sys
import textwrap
from typing import NamedTuple

from conformance.names import inventory

# An example is out of scope for the first of these that its code or its directives match.
_OUT_OF_SCOPE = {
    "static graphs": r"enable_static|static\.(?!InputSpec)\w|static import (?!InputSpec)",
    "sparse tensors": r"paddle\.sparse|to_sparse_",
    "other parts left out": r"paddle\.quantization|nn\.quant|cpp_extension|_C_ops",
    "several processes": r"paddle\.distributed|env:DISTRIBUTED",
    "an accelerator": r"REQUIRES\(env:",
    "a download": r"(MNIST|Cifar100?|Flowers|VOC2012)\(|pretrained=True|_url\(",
}


class Example(NamedTuple):
    owner: str  # The first public name that has the docstring
    number: int
    source: str
    excuse: str | None  # Why it is out of scope

    @property
    def name(self):
        return f"{self.owner}-{self.number}"


def examples_in(owner, docstring):
    """One for each code block that has prompts."""
    blocks = [block for block in docstring.split("code-block::") if ">>>" in block]
    for number, block in enumerate(blocks, 1):
        source = _code_of(block)
        yield Example(owner, number, source, _excuse(source))


def _code_of(block):
    lines, in_statement = [], False
    for line in map(str.strip, block.splitlines()):
        # Elsewhere, an ellipsis stands for output that is left out.
        in_statement = line.startswith(">>>") or (in_statement and line.startswith("..."))
        if in_statement:
            lines.append(line[4:])
    return textwrap.dedent("\n".join(lines)) + "\n"


def _excuse(source):
    try:
        without_comments = ast.unparse(ast.parse(source))
    except SyntaxError:
        without_comments = source
    text = "\n".join([without_comments, *re.findall(r"doctest: *\+.*", source)])
    return next((why for why, sign in _OUT_OF_SCOPE.items() if re.search(sign, text)), None)


def _public_members():
    for module in inventory.MODULES:
        owner = inventory.owner_of(module)
        for name in _public(owner) if inspect.isclass(owner) else sorted(owner.__all__):
            member = getattr(owner, name, None)
            yield f"{module}.{name}", member
            for method in _public(member) if inspect.isclass(member) else ():
                yield f"{module}.{name}.{method}", getattr(member, method, None)


def _public(owner):
    return [name for name in dir(owner) if not name.startswith("_")]


def main():
    owners = {}
    # Shortest first, so that `paddle.abs` owns what it shares with `paddle.Tensor.abs`.
    for name, member in sorted(_public_members(), key=lambda pair: pair[0].count(".")):
        if isinstance(docstring := getattr(member, "__doc__", None), str):
            owners.setdefault(docstring, name)
    json.dump([e for text, name in owners.items() for e in examples_in(name, text)], sys.stdout)


if __name__ == "__main__":
    main()
