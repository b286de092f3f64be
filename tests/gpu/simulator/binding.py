"""Puts Python functions in place of those of a Cython module.

CuPy's other modules call them through the C pointers in `__pyx_capi__`, which they read once, when
they are imported. A ctypes callback cannot raise, so each pointer leads to a generated C function.
"""

import atexit
import ctypes
import importlib
import re

from tests.gpu.simulator import building

_HEADING = """
#include <stddef.h>
#include <stdint.h>
extern "C" {
void* PyObject_CallFunction(void*, const char*, ...);
long long PyLong_AsLongLong(void*);
double PyFloat_AsDouble(void*);
void Py_DecRef(void*);
void* Py_BuildValue(const char*, ...);
void* functions[256];
bool is_exiting;
"""

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_point = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)
# Those whose callers look for an exception after -1. The others look after 0.
_FAILS_WITH_MINUS_ONE = ("int", "size_t")


def _bridge(position, name, signature):
    result, listed = re.fullmatch(r"(.*?) ?\((.*)\)", signature).groups()
    parameters, formats, arguments = [], "", ""
    for i, kind in enumerate([] if listed == "void" else listed.split(", ")):
        if "optional_args" in kind:  # A count, and then here always one integer.
            parameters.append(f"int* x{i}")
            formats, arguments = formats + "i", arguments + f", x{i} ? x{i}[1] : 0"
        elif "skip_dispatch" in kind:
            parameters.append("int")
        elif kind.endswith("*"):
            parameters.append(f"void* x{i}")
            formats, arguments = formats + "O", arguments + f", x{i}"
        else:
            parameters.append(f"{kind} x{i}")
            formats, arguments = formats + "L", arguments + f", (long long)x{i}"
    call = f'PyObject_CallFunction(functions[{position}], "({formats})"{arguments})'
    heading = f"bridge{position}({', '.join(parameters)})"
    if re.search("^free|Destroy|Unload", name):  # Also called while Python is taken apart.
        call = f'is_exiting ? Py_BuildValue("") : {call}'
    if result.endswith("*"):
        return f"void* {heading} {{ return {call}; }}\n"
    convert = "PyFloat_AsDouble" if result == "float" else "PyLong_AsLongLong"
    return f"""{result} {heading} {{
        void* answer = {call};
        if (!answer) return {-1 if result in _FAILS_WITH_MINUS_ONE else 0};
        {result} value = {convert}(answer);
        Py_DecRef(answer);
        return value;
    }}\n"""


def replace(module_name, namespace):
    """Give the module each function of the class `namespace`, in place of its own of that name."""
    module = importlib.import_module(module_name)
    functions = {name: f for name, f in vars(namespace).items() if not name.startswith("__")}
    capsules = [module.__pyx_capi__[name] for name in functions]
    bridges = [_bridge(i, name, _name_of(capsules[i]).decode()) for i, name in enumerate(functions)]
    library = ctypes.PyDLL(building.library(_HEADING + "".join(bridges) + "}"))
    atexit.register(setattr, ctypes.c_bool.in_dll(library, "is_exiting"), "value", True)
    table = (ctypes.c_void_p * len(functions)).in_dll(library, "functions")
    for i, (name, function) in enumerate(functions.items()):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(function))  # The table's reference.
        table[i] = id(function)
        _point(capsules[i], ctypes.cast(library[f"bridge{i}"], ctypes.c_void_p))
        if hasattr(module, name):
            setattr(module, name, function)
