"""Converting functions to compiled graphs, and saving those."""

from oarlock.jit.errors import ConversionError, ConversionWarning
from oarlock.jit.saving.api import load, save
from oarlock.jit.saving.translated_layer import TranslatedLayer
from oarlock.jit.selection import ignore_module, not_to_static
from oarlock.jit.static_function import enable_to_static, to_static
from oarlock.jit.verbosity import set_code_level, set_verbosity

__all__ = [
    "ConversionError",
    "ConversionWarning",
    "TranslatedLayer",
    "enable_to_static",
    "ignore_module",
    "load",
    "not_to_static",
    "save",
    "set_code_level",
    "set_verbosity",
    "to_static",
]
