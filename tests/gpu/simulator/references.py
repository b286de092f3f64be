"""What CuPy's kernels compute, in NumPy, where that is not plainly the function of that name."""

import operator

import ml_dtypes
import numpy as np

_HALVES = (np.float16, ml_dtypes.bfloat16)
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_WRITERS = {"__setitem__", "at", "copyto", "put", "put_along_axis", "putmask", "place", "fill"}
_EXACT = {*_WRITERS, "fill_diagonal", "sort", "partition", "nextafter"}

# Python functions of CuPy's that are computed whole, not call by call.
OPAQUE = {"nonzero", "argwhere", "copyto", "dot", "tensordot", "inner", "vdot", "outer"}


def _widened(value):
    if type(value) in (tuple, list):
        return type(value)(map(_widened, value))
    is_half = isinstance(value, np.ndarray | np.generic) and value.dtype in _HALVES
    return value.astype(np.float32) if is_half else value


def evaluate(name, reference, args, kwargs):
    """A GPU computes in float32 what it stores in halves. The caller stores the result."""
    kwargs = {key: x for key, x in kwargs.items() if key != "out"}
    if name in _EXACT:
        return reference(*args, **kwargs)
    if kwargs.get("dtype") is not None and np.dtype(kwargs["dtype"]) in _HALVES:
        kwargs["dtype"] = np.float32
    return reference(*_widened(args), **{key: _widened(x) for key, x in kwargs.items()})


def late(find):
    return lambda *args, **kwargs: find()(*args, **kwargs)


def of_ufunc(arity, find):
    def apply(*args, casting=None, **kwargs):
        if isinstance(ufunc := find(), np.ufunc):
            kwargs["casting"] = "unsafe"
        return ufunc(*args[:arity], **kwargs)

    return apply


def of_ufunc_method(method, find):
    if method == "at":
        return lambda x, index, *values: find().at(x, _wrapped(x, index), *values)
    return lambda *args, **kwargs: getattr(find(), method)(*args, **kwargs)


def _parts(index):
    parts = index if isinstance(index, tuple) else (index,)
    return [np.asarray(part) if isinstance(part, list) else part for part in parts]


def _is_mask(part):
    return isinstance(part, bool | np.bool_ | np.ndarray) and np.asarray(part).dtype == bool


def _wrapped(x, index):
    """CuPy checks no array of indices: those out of range wrap around."""
    parts = _parts(index)
    spans = [np.ndim(p) if _is_mask(p) else int(p is not None and p is not ...) for p in parts]
    axis, wrapped = 0, []
    for part, span in zip(parts, spans, strict=True):
        if isinstance(part, np.ndarray) and not _is_mask(part):
            part = np.asarray(part.astype(np.int64) % max(x.shape[axis], 1))
        wrapped.append(part)
        axis += x.ndim - sum(spans) if part is ... else span
    return tuple(wrapped)


def sizes_read_by(name, *args):
    """The numbers that CuPy reads back from the GPU during this call, in order."""
    if name in ("nonzero", "argwhere"):
        return [int(np.count_nonzero(args[0]))]
    if name == "repeat" and len(args) > 1:
        return [int(np.sum(args[1])), int(np.min(args[1]))]
    if name in ("__getitem__", "__setitem__", "at"):
        masks = [part for part in _parts(args[1]) if _is_mask(part) and np.size(part)]
        return [int(np.count_nonzero(mask)) for mask in masks]
    return []


def _set(x, index, value):
    is_narrowed = np.iscomplexobj(value) and x.dtype.kind != "c"
    x[_wrapped(x, index)] = np.real(value) if is_narrowed else value


def setter(part):
    return lambda x, value: setattr(x, part, value)


def _take(x, indices, axis=None, out=None):
    return np.take(x, np.asarray(indices).astype(np.int64), axis, mode="wrap")


def _same(x, *_, **__):
    return np.asarray(x)


def _argsort(x, axis=-1, kind=None):
    return np.argsort(x, axis, kind="stable")


def _sort(x, axis=-1, kind=None):
    x[...] = np.sort(_widened(x), axis, kind="stable")


def _copy_to(target, source, casting=None, where=None):
    np.copyto(target, source, "unsafe", True if where is None else where)


def _eigh(x, UPLO="L"):
    """Like `_svd`, with other signs than LAPACK's, as cuSOLVER's may be."""
    values, vectors = np.linalg.eigh(x, UPLO)
    return values, -vectors


def _qr(x, mode="reduced"):
    return [-factor for factor in np.linalg.qr(x, mode)]


def _svd(x, full_matrices=True, compute_uv=True):
    found = np.linalg.svd(x, full_matrices, compute_uv)
    return (-found[0], found[1], -found[2]) if compute_uv else found


def _methods():
    alike = (
        "all any argmax argmin argpartition choose clip compress conj conjugate cumprod cumsum dot "
        "fill flatten max mean min nonzero partition prod ravel repeat reshape round searchsorted "
        "std sum trace var"
    )
    methods = {name: getattr(np.ndarray, name) for name in alike.split()}
    for name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"):
        methods[f"__{name}__"] = getattr(operator, name)
    for name in _BINARY.split():
        apply = methods[f"__{name}__"] = getattr(operator, f"__{name}__")
        methods[f"__r{name}__"] = lambda x, y, apply=apply: apply(y, x)
        if name != "matmul":
            methods[f"__i{name}__"] = apply
    return methods | {
        **dict.fromkeys(("astype", "copy", "get", "__copy__", "__deepcopy__"), _same),
        "__divmod__": divmod,
        "__getitem__": lambda x, index: x[_wrapped(x, index)],
        "__setitem__": _set,
        "argsort": _argsort,
        "ptp": np.ptp,
        "put": lambda x, indices, values, mode="wrap": x.put(indices, values, mode),
        "sort": _sort,
        "take": _take,
    }


def _lu_factor(x, **_):
    from scipy import linalg

    return linalg.get_lapack_funcs("getrf", (x,))(x)[:2]


def _solve_triangular(a, b, lower=False, unit_diagonal=False):
    from scipy import linalg

    trsm, x = linalg.get_blas_funcs("trsm", (a,)), np.empty_like(b)
    for at in np.ndindex(a.shape[:-2]):
        x[at] = trsm(1, a[at], b[at], lower=lower, diag=unit_diagonal)
    return x


SCIPY_LINALG = {"lu_factor": _lu_factor, "solve_triangular": _solve_triangular}
METHODS = _methods()
FUNCTIONS = {
    **dict.fromkeys(("array", "asarray", "asanyarray", "asnumpy", "copy"), _same),
    **dict.fromkeys(("ascontiguousarray", "asfortranarray"), _same),
    "argsort": _argsort,
    "copyto": _copy_to,
    "eigh": _eigh,
    "put": METHODS["put"],
    "qr": _qr,
    "svd": _svd,
    "take": _take,
}
