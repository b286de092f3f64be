"""The PyTorch-style keywords that Paddle's tensor functions also take, such as `dim=`.

Only the exported function gets the wrapper that renames them. Operators and calls within the
package pay nothing, and neither does a method whose only other keyword names the tensor itself.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.tensor.arguments import accepts_aliases
from oarlock.tensor.binding import MEMBERS

# By (keyword, parameter): the functions in which the one stands for the other. An entry also holds
# for a function's other names and its in-place twin. `max`, `min`, `sort` and `split` are left out,
# as in Paddle: a call written for PyTorch would get another result than it expects.
ALIASES = {
    ("input", "x"): """
        abs acos acosh add all amax amin any argmax argmin argsort asin atanh bitwise_or bmm
        broadcast_to bucketize ceil chunk clip cos cosh cumprod cumsum diagonal diff divide dot
        empty_like equal exp expand expand_as expm1 flatten floor floor_divide frac full_like gcd
        greater_equal greater_than index_add index_select is_complex is_floating_point isclose
        isfinite isinf isnan lcm less_equal less_than log log10 log1p log2 logical_and logical_not
        logical_or logical_xor logsumexp masked_select matmul maximum mean minimum multinomial
        multiply nonzero not_equal ones_like outer pow prod quantile randn_like remainder
        repeat_interleave reshape roll round rsqrt sigmoid sign sin sinh sqrt squeeze subtract sum
        tanh tensor_split tile topk trace transpose tril triu unflatten unique_consecutive unsqueeze
        var where zeros_like
    """,
    ("other", "y"): """
        add bitwise_or divide equal expand_as floor_divide gcd greater_equal greater_than isclose
        lcm less_equal less_than logical_and logical_or logical_xor matmul maximum minimum multiply
        not_equal remainder subtract where
    """,
    ("dim", "axis"): """
        all amax amin any argmax argmin argsort chunk concat cross cumsum diff index_add
        index_select logsumexp mean prod quantile repeat_interleave squeeze stack sum
        take_along_axis tensor_split topk unbind unflatten unique_consecutive unsqueeze var
    """,
    ("size", "shape"): "broadcast_to empty expand full normal ones rand randn zeros",
    ("boundaries", "sorted_sequence"): "bucketize",
    # `transpose(x, i, j)` receives the two axes that it swaps in these parameters.
    ("axis0", "perm"): "transpose",
    ("axis1", "name"): "transpose",
    ("dim0", "perm"): "transpose",
    ("dim1", "name"): "transpose",
    ("dim1", "axis1"): "diagonal",
    ("dim2", "axis2"): "diagonal",
    ("dimension", "axis"): "unfold",
    ("dims", "axis"): "roll",
    ("dims", "repeat_times"): "tile",
    ("dtype", "shape_or_dtype"): "view",
    ("elements", "x"): "isin",
    ("end", "stop"): "linspace",
    ("end_dim", "stop_axis"): "flatten",
    ("exponent", "y"): "pow",
    ("from", "min"): "uniform_",
    ("indices", "num_or_indices"): "tensor_split",
    ("indices_or_sections", "num_or_indices"): "tensor_split",
    ("input", "arr"): "take_along_axis",
    ("input", "values"): "searchsorted",
    ("keepdims", "keepdim"): "argmax argmin",
    ("lambd", "lam"): "exponential_",
    ("m", "num_columns"): "eye",
    ("mat2", "y"): "bmm",
    ("n", "num_rows"): "eye",
    ("obj", "x"): "is_tensor",
    ("sections", "num_or_indices"): "tensor_split",
    ("size", "shape_or_dtype"): "view",
    ("sizes", "shape"): "unflatten",
    ("source", "value"): "index_add",
    ("start_dim", "start_axis"): "flatten",
    ("steps", "num"): "linspace",
    ("tensor", "y"): "dot",
    ("tensors", "x"): "concat stack",
    ("test_elements", "test_x"): "isin",
    ("to", "max"): "uniform_",
    ("vec2", "y"): "outer",
    ("x", "input"): "trunc",
}


def export_with_aliases(exported: dict[str, Any]) -> None:
    """Wrap the functions of `ALIASES`, in the package's namespace and as Tensor methods."""
    wrappers, method_wrappers = {}, {}
    for function, keywords in _keywords_by_function({**MEMBERS, **exported}).items():
        wrapper = wrappers[id(function)] = accepts_aliases(**keywords)(function)
        # Pickle finds a function by these names.
        wrapper.__module__ = exported["__name__"]
        if list(keywords) != ["input"]:
            method_wrappers[id(function)] = wrapper
    exported.update({n: wrappers[id(f)] for n, f in exported.items() if id(f) in wrappers})
    for name, member in MEMBERS.items():
        if id(member) in method_wrappers:
            setattr(Tensor, name, method_wrappers[id(member)])


def _keywords_by_function(functions: dict[str, Any]) -> dict[Any, dict[str, str]]:
    keywords: dict[Any, dict[str, str]] = defaultdict(dict)
    for (keyword, parameter), names in ALIASES.items():
        for name in names.split():
            for spelling in (name, f"{name}_"):
                if spelling in functions:
                    keywords[functions[spelling]][keyword] = parameter
    return keywords
