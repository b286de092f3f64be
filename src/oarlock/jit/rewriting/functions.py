"""Finding a function's source, and compiling its rewritten form."""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import inspect
import itertools
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from oarlock.foundation import settings
from oarlock.jit.rewriting.accesses import AccessRewriter
from oarlock.jit.rewriting.control_flow import ControlFlowRewriter
from oarlock.jit.rewriting.names import FUNCTIONS, PREFIX, SUPPORT


class Rewritten(NamedTuple):
    code: CodeType
    tree: ast.AST


# By id, since a function that rewriting leaves unchanged has code equal to the original's.
_rewritten_codes: WeakValueDictionary[int, CodeType] = WeakValueDictionary()


def is_rewritten(function: FunctionType) -> bool:
    """Whether it is the result of `rewrite`, or was defined inside one."""
    return is_rewritten_code(function.__code__)


def is_rewritten_code(code: CodeType) -> bool:
    return _rewritten_codes.get(id(code)) is code


def rewrite(function: FunctionType) -> Rewritten:
    """Raises SyntaxError if that cannot be done. The code's free variables include `SUPPORT`."""
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    rewritten = _rewrite(code, code.co_filename, code.co_qualname, source)
    if settings.is_debugging("code"):
        settings.debug("code", f"# {code.co_qualname}\n{ast.unparse(rewritten.tree)}")
    return rewritten


@functools.lru_cache(maxsize=2048)
def _rewrite(code: CodeType, filename: str, qualified_name: str, source: str) -> Rewritten:
    node: Any = copy.deepcopy(_definition(code, filename, source))
    if isinstance(node, ast.Lambda):
        lambda_, node = node, ast.parse("def _(): pass").body[0]
        node.args, node.body = lambda_.args, [ast.copy_location(ast.Return(lambda_.body), lambda_)]
        ast.copy_location(node, lambda_)
    # The function object that this code goes into has its defaults already.
    node.decorator_list, node.args.defaults, node.type_params = [], [], []
    node.args.kw_defaults = [None] * len(node.args.kwonlyargs)
    for part in ast.walk(node):
        if isinstance(part, ast.arg):
            part.annotation = None
        elif isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef):
            part.returns = None
    accesses = AccessRewriter(code.co_freevars, _class_name(qualified_name))
    accesses.mangle_variables(node)
    node = ControlFlowRewriter().visit(accesses.visit(node))
    module: Any = ast.parse(
        f"def {PREFIX}closure({', '.join([*SUPPORT, *code.co_freevars])}): pass"
    )
    # Its own name must go on meaning whatever it means outside.
    is_free = node.name in code.co_freevars
    module.body[0].body = [node] if is_free else [ast.Global([node.name]), node]
    for part in ast.walk(ast.fix_missing_locations(module)):
        if isinstance(part, ast.expr | ast.stmt) and (
            part.end_lineno or 0,
            part.end_col_offset or 0,
        ) < (part.lineno, part.col_offset):
            part.end_lineno, part.end_col_offset = part.lineno, part.col_offset
    flags = code.co_flags & __future__.annotations.compiler_flag
    _, rewritten, *_ = _codes_in(compile(module, filename, "exec", flags, dont_inherit=True))
    rewritten = rewritten.replace(co_name=code.co_name, co_qualname=qualified_name)
    _rewritten_codes.update({id(each): each for each in _function_codes(rewritten)})
    return Rewritten(rewritten, node)


def _function_codes(code: CodeType) -> Iterator[CodeType]:
    """The code of a function and of those in it. Classes are left as they were."""
    if code.co_flags & inspect.CO_NEWLOCALS:
        yield code
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from _function_codes(constant)


def _class_name(qualified_name: str) -> str | None:
    """The innermost class around a function, which private names are mangled with."""
    parts = qualified_name.split(".")
    owners = [name for name, after in itertools.pairwise(parts) if "<locals>" not in (name, after)]
    return owners[-1] if owners else None


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)


@functools.lru_cache(maxsize=64)
def _parsed(filename: str, source: str) -> tuple[list[Any], list[CodeType]]:
    tree = ast.parse(source, filename)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    codes = _codes_in(compile(tree, filename, "exec", flags, dont_inherit=True))
    return [node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)], list(codes)


def _definition(code: CodeType, filename: str, source: str) -> ast.AST:
    if not source:
        raise SyntaxError(f"the source of {code.co_qualname} is not available")
    definitions, codes = _parsed(filename, source)
    # pytest adds names and constants to the functions whose `assert`s it rewrites.
    if "@pytest_ar" not in code.co_names and not any(
        _fingerprint(other) == _fingerprint(code) for other in codes
    ):
        raise SyntaxError(f"the source of {code.co_qualname} has changed since it was imported")
    found = [
        node
        for node in definitions
        if (getattr(node, "name", "<lambda>"), _first_line(node))
        == (code.co_name, code.co_firstlineno)
    ]
    # Several lambdas may share a line: this one is the innermost that holds all its instructions.
    spans = [
        (line, start, end_line, end)
        for line, end_line, start, end in code.co_positions()
        if start or end
    ]
    holding = [
        node for node in found if len(found) == 1 or all(_holds(node.body, *span) for span in spans)
    ]
    if not holding:
        raise SyntaxError(f"the source of {code.co_qualname} was not found in {filename}")
    return max(holding, key=lambda node: node.col_offset)  # type: ignore[no-any-return]


def _fingerprint(code: CodeType) -> tuple[Any, ...]:
    constants = {repr(each) for each in code.co_consts if isinstance(each, int | float)}
    return code.co_name, code.co_firstlineno, {*code.co_names}, constants


def _first_line(node: Any) -> int:
    return int(min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]))


def _holds(node: Any, line: Any, start: Any, end_line: Any, end: Any) -> bool:
    return bool(
        (node.lineno, node.col_offset) <= (line, start)
        and (end_line, end) <= (node.end_lineno, node.end_col_offset)
    )
