"""Helpers that belong to no other module."""

from oarlock.foundation.structures import flatten, is_sequence, map_structure, pack_sequence_as
from oarlock.utils import dlpack, download, unique_name
from oarlock.utils.deprecation import deprecated
from oarlock.utils.requirements import require_version, run_check, try_import

__all__ = [
    "deprecated",
    "dlpack",
    "download",
    "flatten",
    "is_sequence",
    "map_structure",
    "pack_sequence_as",
    "require_version",
    "run_check",
    "try_import",
    "unique_name",
]
